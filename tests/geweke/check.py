"""Sweep from each joint draw, and compare statistics before and after."""

import os
from dataclasses import replace
from unittest import mock

import numba
import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bayesfa.kernels.moves import FREE_BELOW
from bayesfa.samplers.gibbs.cells import group_cells
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.gibbs.sweep import advance
from bayesfa.samplers.starts import Point
from geweke.joint import MEAN_VARIANCE, draw_joint

REPLICATES = int(os.environ.get("BAYESFA_REPLICATES", 3000))
"""Raise it after changing a conditional, to look for smaller biases."""
SWEEPS = 8
FALSE_ALARMS = 5e-5
"""The chance that a correct sampler fails one family of comparisons in one case."""


def start_chain(case, problem, rng):
    start = Point(np.eye(case.variables, case.factors), np.ones(case.variables), np.eye(case.factors))
    groups = group_cells(problem) if problem.latent else None
    chain = Chain(replace(problem, data=problem.data.copy()), case.model, start, rng, groups)
    state = chain.state
    chain.state = state._replace(factors=state.factors._replace(rounds=case.rounds))
    state.marginal.attention[:] = case.attention * state.noise.free * (not case.model.pooled)
    if problem.latent:
        chain.latent.mean_variance[:], chain.latent.extra_sweeps[0] = MEAN_VARIANCE, case.extra_sweeps
        # Replicates differ in how many groups of cells they have.
        moments = np.zeros((max(case.levels, default=0) + 3, chain.latent.moments.shape[1]))
        chain.latent = chain.latent._replace(moments=moments)
    return chain


def _array(chain, name):
    if "." in name:
        owner, own = name.split(".")
        return getattr(getattr(chain, owner), own)
    if name.startswith("noise_"):
        return getattr(chain.state.noise, name.removeprefix("noise_"))
    return getattr(chain.state.rows if name in {"data", "squares", "scores"} else chain.state.factors, name)


def _run_and_remember(chain, relax):
    """Sweep by `Chain.run`, and return a way to repeat its compiled call without the cost of dispatch."""
    with mock.patch("bayesfa.samplers.gibbs.chain.advance", wraps=advance) as spy:
        chain.run(1, SWEEPS, relax)
    arguments, first = spy.call_args.args, chain.latent
    compiled = advance.compile(tuple(map(numba.typeof, arguments)))
    return lambda latent: compiled(*(latent if argument is first else argument for argument in arguments))


def sweep_each(case, chain, before, problems):
    """Return what the chain's arrays hold after a few sweeps from each replicate."""
    after = {name: np.empty(values.shape) for name, values in before.items()}
    slots = [(_array(chain, name), before[name], after[name]) for name in before]
    call = None
    for i in range(len(before["loadings"])):
        for array, source, _ in slots:
            array[...] = source[i]
        if chain.latent is not None:
            chain.latent = chain.latent._replace(groups=group_cells(problems[i]))
        if call is None:
            call = _run_and_remember(chain, case.relax)
        else:
            call(chain.latent)
        for array, _, target in slots:
            target[i] = array
    return after


def statistics(case, draw):
    """Return the unknowns, and functions that tie them to one another and to the data."""
    loadings, scores, weights = draw["loadings"], draw["scores"], draw["noise_precision"]
    data = np.pad(draw["data"], ((0, 0), (0, 0), (0, scores.shape[2] - draw["data"].shape[2])))
    common = loadings.mT @ np.linalg.solve(draw["factor_precision"], loadings)
    covariance = common + np.eye(case.variables) / weights[:, :, None]
    fitted, gram = loadings.mT @ scores, scores @ scores.mT
    whitened = np.linalg.cholesky(draw["factor_precision"]).mT @ scores
    energy = np.where(draw["precision"] < FREE_BELOW, draw["precision"], 0.0) * loadings**2
    result = {name: draw[name] for name in draw if name.startswith(("prior.", "noise_"))}
    result |= {
        "common variance": np.einsum("rjj->rj", common),
        "common covariance": common[:, 0, 1:],
        "residual": np.square(data - fitted).sum(axis=2) * weights,
        "marginal residual": (data * np.linalg.solve(covariance, data)).sum(axis=2),
        "first row's fit": fitted[:, :, 0],
        "score energy": np.square(whitened).sum(axis=(1, 2)),
        "score volume": np.linalg.slogdet(whitened @ whitened.mT)[1],
        "variable energy": energy.sum(axis=1),
    }
    if case.prior.moves_factor_covariance:  # the chain's rotation is arbitrary
        result["factor precision"] = np.linalg.eigvalsh(draw["factor_precision"])
        result["loadings"] = np.linalg.eigvalsh(loadings @ loadings.mT)
        result["gram"] = np.linalg.eigvalsh(gram)
    else:
        upper = np.triu_indices(case.factors)
        result |= {name: draw[name] for name in ("loadings", "precision")}
        result |= {
            "factor energy": energy.sum(axis=2),
            "factor precision": draw["factor_precision"][:, *upper],
            "gram": gram[:, *upper],
            "overlap": (loadings @ loadings.mT)[:, *upper],
        }
        if case.model.correlated:
            result["prior.correlations"] = draw["prior.correlations"][:, *np.triu_indices(case.factors, 1)]
    if case.incomplete:
        result |= {
            name: draw[name] for name in ("latent.coordinates", "latent.deviation", "latent.thresholds")
        }
        hidden = slice(None) if case.missing else [*range(len(case.levels)), *case.censored]
        result["latent.coordinates"] = result["latent.coordinates"][:, hidden]
        result["latent.squares"] = draw["squares"][:, hidden]
    columns = {}
    for name, values in result.items():
        columns |= {f"{name}{list(at)}": values[:, *at] for at in np.ndindex(values.shape[1:])}
    return columns


def _assert_consistent(before, after, problems):
    """Observed values stay as they are, and latent ones stay in their intervals."""
    if not problems[0].latent:
        np.testing.assert_array_equal(after["data"], before["data"])
        return
    rest, width = problems[0].rest, problems[0].data.shape[1]
    first, cut = width - len(rest), 0
    np.testing.assert_array_equal(after["latent.values"][:, :, :first], before["latent.values"][:, :, :first])
    values = after["latent.values"][:, :, first:width].mT.copy()
    seen = np.array([problem.rest.values for problem in problems])
    side = 0 * values if rest.side is None else np.array([problem.rest.side for problem in problems])
    for j in np.flatnonzero(rest.levels):
        cuts = after["latent.thresholds"][:, cut : cut + rest.levels[j] - 1]
        assert (np.diff(cuts) > 0.0).all()
        values[:, :, j], cut = (values[:, :, j, None] > cuts[:, None, :]).sum(axis=2), cut + cuts.shape[1]
    assert (np.isnan(seen) | (np.sign(values - seen) == side)).all()


def _compare(case, replicates, seed, tamper):
    """Return z-scores of first and of second moments, and the statistics that wrongly move or stay."""
    rng = np.random.default_rng(seed)
    before, problems = draw_joint(case, rng, replicates)
    chain = start_chain(case, problems[0], rng)
    if tamper is not None:
        tamper(chain)
    after = sweep_each(case, chain, before, problems)
    _assert_consistent(before, after, problems)
    old, new = statistics(case, before), statistics(case, after)
    constant = {name for name in old if np.ptp(old[name]) == 0.0}
    moving = {name for name in old if np.mean(~np.isclose(old[name], new[name], 1e-9, 0.0)) > 0.02}
    stuck = [name for name in old if (name in constant) == (name in moving)]

    # Normal scores of the pooled ranks tame the heavy tails, whatever a statistic's scale.
    names = [name for name in old if name in moving - constant]
    pooled = np.array([np.r_[old[name], new[name]] for name in names])
    assert np.isfinite(pooled).all()
    x, y = np.split(ndtri((rankdata(pooled, axis=1) - 0.5) / pooled.shape[1]), 2, axis=1)
    upper = np.triu_indices(len(names))
    means = _paired((y - x).mean(axis=1), np.square(y - x).mean(axis=1), replicates)
    squares = y**2 @ y.T**2 + x**2 @ x.T**2 - 2.0 * (x * y) @ (x * y).T
    products = _paired((y @ y.T - x @ x.T)[upper] / replicates, squares[upper] / replicates, replicates)
    pairs = [f"{names[a]} * {names[b]}" for a, b in zip(*upper, strict=True)]
    return [dict(zip(names, means, strict=True)), dict(zip(pairs, products, strict=True))], stuck


def _paired(mean, mean_square, count):
    return mean * np.sqrt(count / np.maximum(mean_square - mean**2, 1e-12))


def _beyond_chance(families):
    found = {}
    for scores in families:
        limit = -ndtri(0.5 * FALSE_ALARMS / len(scores))
        found |= {name: round(float(z), 1) for name, z in scores.items() if abs(z) > limit}
    return dict(sorted(found.items(), key=lambda item: -abs(item[1]))[:10])


def discrepancies(case, tamper, replicates=REPLICATES, seed=0):
    """Return the worst z-scores that are beyond chance, once `tamper` has altered the chain."""
    return _beyond_chance(_compare(case, replicates, seed, tamper)[0])


def assert_invariant(case, replicates=REPLICATES, seed=0):
    """Require the sweep to move every unknown, and to keep their first and second moments."""
    families, stuck = _compare(case, replicates, seed, None)
    found = _beyond_chance(families)
    assert not found, f"The sweep changes the joint distribution: {found}"
    assert not stuck, f"These stay put though they are random, or move though they are fixed: {stuck}"
