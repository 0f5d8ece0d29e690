"""The sweep leaves the posterior as it is, for every kind of noise and of data."""

import pytest
from geweke import Case, assert_invariant, discrepancies

from bayesfa.model.priors.mgp import WidenedMGP
from bayesfa.priors import MGP, SSVS, HalfNormal, InverseGamma, MatrixT, Normal, OrderedDiagonal, SpikeSlab

HALF_NORMAL, ADAPTIVE, POOLED = {"noise_prior": HalfNormal(0.8)}, {"noise_prior": None}, {"pooled": True}

NOISE = {
    "inverse gamma, in other units": {"noise_prior": InverseGamma(1.0, 0.3), "noise_unit": "data"},
    "half-normal, in other units": HALF_NORMAL | {"noise_unit": "data"},
    "adaptive": ADAPTIVE,
    "half-normal, pooled": HALF_NORMAL | POOLED,
    "adaptive, pooled, fixed outcome": ADAPTIVE | POOLED | {"outcome_variance": 0.2},
    "adaptive, fixed outcome": ADAPTIVE | {"outcome_variance": 0.2},
}

SHAPES = {
    "many zero rows": Case(MatrixT(), complete=40),
    "just enough zero rows for a root": Case(Normal(), complete=11, relax=-0.95, marginals=0.0),
    "zero rows written out": Case(Normal(), complete=10),
    "fewer zero rows than factors": Case(MatrixT(), complete=6),
    "more variables than rows, and than lanes": Case(Normal(), factors=2, variables=11, complete=4),
    "more factors than lanes": Case(MatrixT(), factors=9, variables=10, complete=30),
    "an outcome with larger loadings": Case(WidenedMGP(outcome_scale=4.0), options={"outcome_variance": 0.2}),
    "fewer rows than a later delta's shape": Case(MGP(later_shape=6.0), complete=3),
    "every variable updated marginally": Case(MatrixT(), options=ADAPTIVE, marginals=1.0),
}

SPARSE = {"correlated": True, "triangular": True}
LATENT = {
    "missing, with zero rows": Case(MatrixT(), 2, 4, 11, incomplete=4, terms=2, missing=0.4),
    "missing, with written rows": Case(MatrixT(), 2, 4, 7, incomplete=4, terms=1, missing=0.4, relax=0.0),
    "censored": Case(MatrixT(), 2, 4, 0, HALF_NORMAL, incomplete=8, terms=2, censored=(0, 1, 3)),
    "collapsed, with repeats": Case(
        MatrixT(),
        2,
        4,
        0,
        incomplete=11,
        terms=2,
        missing=0.2,
        censored=(2,),
        levels=(3,),
        collapsed=True,
        repeats=3,
    ),
    "collapsed, with zero rows": Case(
        MatrixT(), 2, 4, 11, incomplete=4, terms=1, missing=0.4, collapsed=True
    ),
    "ordinal": Case(MatrixT(), 2, 3, 0, incomplete=8, terms=1, levels=(2, 3, 5)),
    "ordinal, without a mean": Case(SpikeSlab(), 2, 3, 0, incomplete=8, levels=(4, 2), relax=0.0),
    "binary, every variable updated marginally": Case(
        Normal(0.8),
        2,
        4,
        0,
        incomplete=12,
        terms=1,
        levels=(2, 2, 2, 2),
        marginals=1.0,
        collapsed=True,
        relax=-0.95,
    ),
    "ordinal, in several tiles": Case(
        MGP(), 1, 2, 0, incomplete=270, terms=1, missing=0.1, levels=(4,), collapsed=True
    ),
    "ordinal, with a pinned diagonal": Case(
        OrderedDiagonal(), 2, 3, 0, incomplete=8, terms=1, levels=(3, 2, 3)
    ),
    "mixed": Case(
        SSVS(None, 0.2), 2, 4, 0, SPARSE, incomplete=9, terms=3, missing=0.2, censored=(2,), levels=(4, 3)
    ),
}


@pytest.mark.parametrize("name", NOISE)
def test_noise(name):
    assert_invariant(Case(Normal(0.7), factors=2, options=NOISE[name], marginals=0.5))


@pytest.mark.parametrize("name", SHAPES)
def test_shape(name):
    assert_invariant(SHAPES[name])


@pytest.mark.parametrize("name", LATENT)
def test_latent_cells(name):
    assert_invariant(LATENT[name])


def wrong_jacobian(chain):
    """With the noise held, the number of rows enters only the Jacobian of the rescaling move."""
    factors = chain.state.factors
    chain.state.noise.free[:], chain.state.marginal.chances[:] = False, 0.0
    chain.state = chain.state._replace(factors=factors._replace(residual_df=factors.residual_df + 1.0))


def two_zero_rows_too_many(chain):
    rows = chain.state.rows
    chain.state = chain.state._replace(rows=rows._replace(zero_rows=rows.zero_rows + 2.0))


def wrong_wishart_freedom(chain):
    chain.prior = chain.prior._replace(df=chain.prior.df + 1.0)


def wrong_noise_shape(chain):
    noise = chain.state.noise
    chain.state = chain.state._replace(noise=noise._replace(shape=noise.shape + 0.5))


def wrong_prior_of_the_mean(chain):
    chain.completion.latent.mean_variance[:] *= 2.0


def wrong_jacobian_of_a_latent_scale(chain):
    chain.state.noise.scale_df[:] += 0.5


@pytest.mark.parametrize(
    ("tamper", "case"),
    [
        (wrong_jacobian, Case(MGP())),
        (two_zero_rows_too_many, Case(Normal(), relax=0.0)),
        (wrong_wishart_freedom, Case(MatrixT())),
        (wrong_noise_shape, Case(Normal())),
        (wrong_prior_of_the_mean, LATENT["ordinal"]),
        (wrong_jacobian_of_a_latent_scale, LATENT["ordinal"]),
    ],
)
def test_a_planted_error_is_found(tamper, case):
    assert discrepancies(case, tamper, replicates=8000)
