"""Geweke's joint-distribution test of a whole iteration, with missing, censored and ordinal cells."""

import numpy as np
import pytest
from geweke.check import REPLICATES, beyond_chance, compare
from geweke.confirmatory import cross_products, draw_prior, draw_rows, make_target, short_steps, statistics

from bayesfa.data.cells import Cells
from bayesfa.data.problem import Problem
from bayesfa.data.table import Table
from bayesfa.model.confirmatory.coordinates import Units
from bayesfa.samplers.confirmatory.cells import Completer
from bayesfa.samplers.confirmatory.driver import Chain, run_chain
from bayesfa.samplers.confirmatory.working import WorkingData
from bayesfa.samplers.latent.tiles import THRESHOLD_VARIANCE, lay_out

ONE = "f =~ x1 + x2 + x3"
LEVELS = {"x1": 4, "x2": 2}
CASES = {
    "missing and censored": (ONE + " + x4; x1 ~~ x2; x2 ~~ x4; f ~ age", {}),
    "ordinal": (ONE + "; x1 ~~ x3", {"levels": LEVELS}),
    "shared thresholds": (ONE, {"levels": LEVELS, "n_groups": 2, "equal": ("loadings", "intercepts")}),
}


def observe(table, design, values, cuts, rng):
    """Return the rows with a gap here and there, the last variable censored, and the ordinal ones cut."""
    seen, side = values.copy(), np.zeros(values.shape, np.int8)
    for j, own in enumerate(np.split(cuts, np.cumsum(np.maximum(table.levels - 1, 0)))):
        if len(own):
            seen[:, j] = np.searchsorted(own, values[:, j])
    seen[:, -1] = np.maximum(values[:, -1], rng.normal(size=len(values)))
    side[:, -1] = np.sign(values[:, -1] - seen[:, -1])
    gaps = rng.random(values.shape) < 0.2
    gaps[0, -1] = True
    seen[gaps], side[gaps] = np.nan, 0
    (p, q), ones = (len(table.variables), len(table.terms)), np.ones(len(table.variables))
    return Problem(
        data=np.zeros((p, 0)),
        basis=np.zeros((q, 0)),
        rest=Cells.from_table(Table(seen, design, table.levels, side)),
        rough_values=values.astype(np.float32),
        residual_df=len(values) - q,
        variance=ones,
        kept=ones > 0,
        all_levels=table.levels,
        all_thresholds=cuts,
        unit=ones,
        offset=np.zeros((q, p)),
        to_coefficients=np.eye(q),
    )


@pytest.mark.parametrize("case", CASES)
def test_an_iteration_keeps_the_joint_distribution(case):
    (target, design), rng, count = make_target(*CASES[case]), np.random.default_rng(0), REPLICATES // 2
    table, tuning, rank = (
        target.table,
        short_steps(target),
        len(target.table.factors) + len(target.density.linked),
    )
    positions, values = draw_prior(target, rng, count)
    rows = draw_rows(table, values, design, rng)
    cuts = [rng.normal(0.0, THRESHOLD_VARIANCE**0.5, (count, max(own - 1, 0))) for own in table.levels]
    cuts = np.hstack([np.sort(own) for own in cuts])
    before, after, draws = cross_products(design, rows), [], []
    first = 0 if table.levels.any() else 2  # the rows before it are complete
    for position, own, own_cuts, products in zip(positions, rows, cuts, before, strict=True):
        rests = {g: observe(table, design[first:], z[first:], own_cuts, rng) for g, z in enumerate(own)}
        data = WorkingData(
            Units.plain(table), cross_products(design[:first], own[:, :first]), products, rests
        )
        completer = Completer(
            data, {g: lay_out(rest) for g, rest in rests.items()}, rank, table.shares_thresholds, rng
        )
        chain = Chain(rng, target.evaluate(position)[1], completer)
        draws.append(run_chain(target, tuning, 1, 4, 0.0, chain, lambda _: None)[1][0])
        after.append(completer.products)
        assert (completer.thresholds == completer.thresholds[0]).all()
    ends = np.cumsum([values.shape[1], positions.shape[1], cuts.shape[1]])
    (new_values, new_positions, new_cuts, _), after = np.split(np.array(draws), ends, axis=1), np.array(after)
    families, stuck = compare(
        statistics(target, positions, values, before, cuts, before[:, 0, 0, len(table.terms) :]),
        statistics(target, new_positions, new_values, after, new_cuts, after[:, 0, 0, len(table.terms) :]),
    )
    assert not beyond_chance(families)
    assert not stuck
