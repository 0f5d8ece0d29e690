"""Geweke's joint-distribution test of the Hamiltonian step, for each kind of constraint."""

import numpy as np
import pytest
from geweke.check import REPLICATES, beyond_chance, compare
from geweke.confirmatory import cross_products, draw_prior, draw_rows, make_target, short_steps, statistics

from bayesfa.model.confirmatory.coordinates import Units
from bayesfa.model.confirmatory.priors import Shrinkage
from bayesfa.samplers.confirmatory.density import GRADIENT, POSITION, set_products
from bayesfa.samplers.confirmatory.hamiltonian import advance
from bayesfa.samplers.confirmatory.target import Target
from bayesfa.samplers.confirmatory.tuning import draw_width

TWO = "f =~ x1 + x2; g =~ x3 + x4"
SPARSE = Shrinkage(0.5, spike=0.2, df=6.0, learns_inclusion=True)
SCALAR = {"equal": ("loadings", "intercepts")}


def random_pattern(seed):
    """Return a model for two groups whose loadings are free, zero, fixed or shared at random."""
    rng = np.random.default_rng(seed)
    kinds = ["NA", "NA", "0", "0.5", "a", "b"]
    terms = [[f"c({', '.join(rng.choice(kinds, 2))})*x{j}" for j in range(1, 5)] for _ in "fg"]
    return f"f =~ {' + '.join(terms[0])}; g =~ {' + '.join(terms[1])}"


CASES = {
    "markers": (TWO + "; h =~ x4 + x1", {}),
    "fixed values": ("f =~ x1 + 0.5*x2 + x3; g =~ x4; x2 ~~ 0.4*x2; f ~~ 0.1*g; x1 ~ 0.3*1", {}),
    "equal parameters": (TWO + "; f =~ a*x2; g =~ a*x4; x1 ~~ v*x1; x3 ~~ v*x3; x1 + x2 ~ m*1", {}),
    "a loop of residual pairs": ("f =~ x1 + x2 + x3 + x4; x1 + x3 ~~ x2 + x4", {}),
    "bifactor": (TWO + "; h =~ x1 + x2 + x3 + x4", {"orthogonal": True}),
    "second order": (TWO + "; h =~ f + g", {}),
    "regressions": (TWO + "; h =~ x5; g ~ f + age; h ~ f + g; x1 ~ age", {}),
    "small cross-loadings": (TWO, {"cross": Shrinkage(0.2)}),
    "learned cross-loadings": (TWO, {"cross": Shrinkage(0.2, learns_scale=True)}),
    "sparse cross-loadings": (TWO, {"cross": SPARSE._replace(learns_scale=True)}),
    "a random pattern in two groups": (random_pattern(0), {"n_groups": 2, "std_lv": True}),
    "another random pattern": (random_pattern(1), {"n_groups": 2, "std_lv": True}),
    "strict invariance": (TWO, {"n_groups": 2, "equal": ("loadings", "intercepts", "residuals")}),
    "a tolerance": ("f =~ x1 + x2 + x3", {"n_groups": 2, "differences": Shrinkage(0.3), **SCALAR}),
    "sparse differences": ("f =~ x1 + x2 + x3", {"n_groups": 3, "differences": SPARSE, **SCALAR}),
}


def discrepancies(case, tamper=lambda density: None):
    (target, design), rng = make_target(*CASES[case]), np.random.default_rng(0)
    positions, values = draw_prior(target, rng, REPLICATES)
    data = cross_products(design, draw_rows(target.table, values, design, rng))
    path = short_steps(target).trajectory(target)
    tamper(target.density)
    out, point = np.empty((REPLICATES, 6, draw_width(target.density))), target.evaluate(positions[0])[1]
    for position, products, own in zip(positions, data, out, strict=True):
        point[POSITION, : len(position)] = position
        set_products(target.density, products)
        advance(rng, target.density, path, point, 0.0, own)
    new_values, new_positions, _ = np.split(
        out[:, -1], np.cumsum([values.shape[1], positions.shape[1]]), axis=1
    )
    families, stuck = compare(
        statistics(target, positions, values, data),
        statistics(target, new_positions, new_values, data),
    )
    return beyond_chance(families) | dict.fromkeys(stuck)


@pytest.mark.parametrize("case", CASES)
def test_a_step_keeps_the_joint_distribution(case):
    assert not discrepancies(case)


def test_a_planted_error_is_caught():
    def tamper(density):
        density.affine[2] *= 1.5

    assert discrepancies("second order", tamper)


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_is_the_densitys(case):
    (target, design), rng = make_target(*CASES[case]), np.random.default_rng(1)
    positions, values = draw_prior(target, rng, 1)
    set_products(target.density, cross_products(design, draw_rows(target.table, values, design, rng))[0])
    position, steps = positions[0], 1e-6 * np.eye(positions.shape[1])
    slopes = [target.evaluate(position + h, 0.7)[0] - target.evaluate(position - h, 0.7)[0] for h in steps]
    gradient = target.evaluate(position, 0.7)[1][GRADIENT, : len(position)]
    np.testing.assert_allclose(gradient, np.array(slopes) / 2e-6, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("more", "options"), [("", {}), ("; f ~ age; x1 ~~ x2", {"n_groups": 2})])
def test_a_short_root_of_wide_rows_gives_the_same_density(more, options):
    whole, design = make_target("f =~ " + " + ".join(f"x{j}" for j in range(1, 13)) + more, options)
    rows = np.random.default_rng(0).normal(size=(whole.table.n_groups, len(design), 12))
    rows[..., 1] = rows[..., 0]  # so the first columns don't span the rest
    whole.replace_products(cross_products(design, rows))
    short = Target(whole.table, Units.plain(whole.table), whole.products, final=True)
    assert short.density.variable_roots.shape[1] == design.shape[1] + len(design)
    position = whole.position_of(np.where(whole.table.variance, 1.0, 0.3))
    (height, point), (expected_height, expected) = short.evaluate(position), whole.evaluate(position)
    assert np.isfinite(height)
    assert height == pytest.approx(expected_height)
    np.testing.assert_allclose(point[GRADIENT], expected[GRADIENT], atol=1e-6)
