"""Every prior's update and moves leave the posterior as it is."""

import pytest
from geweke import Case, assert_invariant
from geweke.priors import FORWARD

from bayesfa.priors import CUSP, MGP, NMIG, PRIORS, SSVS, MatrixT, Normal, OrderedDiagonal, SpikeSlab

TRIANGULAR, CORRELATED = {"triangular": True}, {"correlated": True}

# No setting is one or equal to another, so that a confused or unsquared one shows.
VARIANTS = {
    "normal, learned": Case(Normal(None)),
    "normal, triangular": Case(Normal(0.6), options=TRIANGULAR),
    "normal, learned, triangular": Case(Normal(None), options=TRIANGULAR, relax=0.0),
    "matrix-t, settings": Case(MatrixT(0.6, 3.5), relax=0.0, marginals=0.0),
    "matrix-t, one factor": Case(MatrixT(), factors=1),
    "mgp, settings, two rounds": Case(MGP(5.0, 1.4, 2.2), factors=4, rounds=2),
    "mgp, triangular": Case(MGP(), options=TRIANGULAR),
    "cusp, settings, triangular": Case(CUSP(1.5, 0.1, 3.0, 1.7), options=TRIANGULAR),
    "nmig, correlated": Case(NMIG(3.0, 2.0, 0.05), options=CORRELATED),
    "nmig, triangular": Case(NMIG(3.0, 2.0, 0.05, 0.3), options=TRIANGULAR),
    "ssvs, learned": Case(SSVS(None, 0.2, 0.4), relax=0.0),
    "ssvs, correlated, two rounds": Case(SSVS(0.7, 0.2), factors=4, options=CORRELATED, rounds=2),
    "ssvs, learned, correlated, triangular": Case(SSVS(None, 0.2), options=CORRELATED | TRIANGULAR),
    "spike-slab, learned, correlated": Case(SpikeSlab(None), options=CORRELATED),
    "spike-slab, triangular": Case(SpikeSlab(0.7, 0.7), options=TRIANGULAR),
    "ordered-diagonal, pooled": Case(OrderedDiagonal(0.6), options={"pooled": True}, relax=0.0),
}


@pytest.mark.parametrize("name", PRIORS)
def test_default_settings(name):
    assert PRIORS[name] in FORWARD, f"Add a forward draw for {name!r} to tests/geweke/priors.py."
    assert_invariant(Case(PRIORS[name]()))


@pytest.mark.parametrize("name", VARIANTS)
def test_variant(name):
    assert_invariant(VARIANTS[name])
