"""Sweep from each joint draw, and compare statistics before and after."""

import os
from dataclasses import replace
from unittest import mock

import numba
import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bayesfa.kernels.moves import FREE_BELOW
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.gibbs.sweep import advance
from bayesfa.samplers.latent.completion import make_completion
from bayesfa.samplers.latent.tiles import current_values, lay_out
from bayesfa.samplers.starts import Point
from geweke.joint import MEAN_VARIANCE, draw_joint

REPLICATES = int(os.environ.get("BAYESFA_REPLICATES", 3000))
"""Raise it after changing a conditional, to look for smaller biases."""
SWEEPS = 8
FALSE_ALARMS = 5e-5
"""The chance that a correct sampler fails one family of comparisons in one case."""


def start_chain(case, problem, rng):
    start = Point(np.eye(case.variables, case.factors), np.ones(case.variables), np.eye(case.factors))
    with mock.patch("bayesfa.samplers.gibbs.latent._collapses", return_value=case.collapsed):
        chain = Chain(replace(problem, data=problem.data.copy()), case.model, start, rng)
    state = chain.state
    chain.state = state._replace(factors=state.factors._replace(rounds=case.rounds))
    movable = state.noise.free + state.noise.scale_df > 0
    state.marginal.chances[:], state.repeats[0] = (
        case.marginals * movable * (not case.model.noise.pooled),
        case.repeats,
    )
    if problem.latent:
        chain.completion.latent.mean_variance[:] = MEAN_VARIANCE
    return chain


def _array(chain, name):
    if name.startswith("latent."):
        return getattr(chain.completion.latent, name.removeprefix("latent."))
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
    arguments, first = spy.call_args.args, chain.completion
    compiled = advance.compile(tuple(map(numba.typeof, arguments)))
    return lambda latent: compiled(*(latent if argument is first else argument for argument in arguments))


def sweep_each(case, chain, before, problems):
    """Return what the chain's arrays hold after a few sweeps from each replicate."""
    after = {name: np.empty(values.shape) for name, values in before.items()}
    slots = [(_array(chain, name), before[name], after[name]) for name in before]
    call, values = None, []
    for i in range(len(before["loadings"])):
        for array, source, _ in slots:
            array[...] = source[i]
        if chain.completion is not None:
            _show_cells(case, chain, problems[i])
        if call is None:
            call = _run_and_remember(chain, case.relax)
        else:
            call(chain.completion)
        for array, _, target in slots:
            target[i] = array
        if chain.completion is not None:
            values.append(current_values(chain.completion.latent))
    return after | {"latent.values": np.array(values)}


def _show_cells(case, chain, problem):
    """Give the chain a replicate's cells, with their true latent values."""
    old, tiles = chain.completion.latent, lay_out(problem)
    new = make_completion(problem, tiles, case.factors, case.collapsed, chain.rng)
    kept = {name: getattr(old, name) for name in ("means", "thresholds", "mean_variance")}
    chain.completion = new._replace(latent=new.latent._replace(**kept))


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
        "first row's fit": fitted[:, :, 0] if not case.incomplete else np.square(fitted).sum(axis=2),
        "score energy": np.square(whitened).sum(axis=(1, 2)),
        "score volume": np.linalg.slogdet(whitened @ whitened.mT)[1],
        "variable energy": energy.sum(axis=1),
    }
    if case.prior.learns_scale:  # the chain's rotation is arbitrary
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
        values = draw["latent.values"][
            :, :, slice(None) if case.missing else [*range(len(case.levels)), *case.censored]
        ]
        result |= {name: draw[name] for name in ("latent.means", "latent.thresholds", "squares")}
        result |= {"latent sums": values.sum(axis=1), "latent squares": np.square(values).sum(axis=1)}
    columns = {}
    for name, values in result.items():
        columns |= {f"{name}{list(at)}": values[:, *at] for at in np.ndindex(values.shape[1:])}
    return columns


def _assert_consistent(before, after, problems):
    """Observed values stay as they are, and latent ones stay in their intervals."""
    if not problems[0].latent:
        np.testing.assert_array_equal(after["data"], before["data"])
        return
    for problem, values, cuts in zip(
        problems, after["latent.values"], after["latent.thresholds"], strict=True
    ):
        lower, upper = problem.rest.bounds(cuts)
        slack = 1e-5 * (1.0 + np.abs(values))  # they are kept in single precision
        assert ((lower - slack <= values) & (values <= upper + slack)).all()


def _compare(case, replicates, seed, tamper):
    rng = np.random.default_rng(seed)
    before, problems = draw_joint(case, rng, replicates)
    chain = start_chain(case, problems[0], rng)
    if tamper is not None:
        tamper(chain)
    after = sweep_each(case, chain, before, problems)
    _assert_consistent(before, after, problems)
    before["latent.values"] = np.array([problem.rough_values for problem in problems], float)
    return compare(statistics(case, before), statistics(case, after))


def compare(old, new):
    """Return z-scores of first and of second moments, and the statistics that wrongly move or stay."""
    replicates = len(next(iter(old.values())))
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


def beyond_chance(families):
    found = {}
    for scores in families:
        limit = -ndtri(0.5 * FALSE_ALARMS / len(scores))
        found |= {name: round(float(z), 1) for name, z in scores.items() if abs(z) > limit}
    return dict(sorted(found.items(), key=lambda item: -abs(item[1]))[:10])


def discrepancies(case, tamper, replicates=REPLICATES, seed=0):
    """Return the worst z-scores that are beyond chance, once `tamper` has altered the chain."""
    return beyond_chance(_compare(case, replicates, seed, tamper)[0])


def assert_invariant(case, replicates=REPLICATES, seed=0):
    """Require the sweep to move every unknown, and to keep their first and second moments."""
    families, stuck = _compare(case, replicates, seed, None)
    found = beyond_chance(families)
    assert not found, f"The sweep changes the joint distribution: {found}"
    assert not stuck, f"These stay put though they are random, or move though they are fixed: {stuck}"
