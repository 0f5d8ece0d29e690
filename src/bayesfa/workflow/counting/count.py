"""The number of factors in a problem: its complete equivalents, less any totals, go to the rule."""

from copy import deepcopy
from functools import partial

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.collinearity import combinations
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Tick
from bayesfa.model.priors import MatrixT
from bayesfa.model.spec import LoadingPattern, ModelSpec, NoiseSpec
from bayesfa.samplers.method import Job
from bayesfa.workflow.counting.nested import Sample
from bayesfa.workflow.counting.rule import count_probabilities, major_factors, most_factors
from bayesfa.workflow.counting.working_responses import SPACING, WARM_UP, working_samples

_EXACT = 2e-4  # others that leave so little of a column's variance determine it, up to rounding
_SPARE = 20  # factors past `most` in the model that latent cells are drawn from


def count_factors(job: Job, most: int) -> Floats:
    """Return the probabilities of 0, 1, 2... factors. Any number past `most` counts as `most`.

    Of the job's model, only whether the noise is pooled matters.
    """
    chances = job.runner.map(partial(_count, most), [job], "Counting factors", WARM_UP + 4 * SPACING)[0]
    # One impossible number is kept at the end, to show that the search went far enough.
    return np.asarray(chances[: np.flatnonzero(chances)[-1] + 2])


def _count(most: int, job: Job, tick: Tick) -> Floats:
    problem, pooled = job.problem, job.spec.noise.pooled
    if min(most, most_factors(problem.variables, problem.residual_df, pooled)) == 0:
        return np.ones(1)
    samples = [Sample(problem.data, problem.residual_df)]
    if problem.latent:
        # Drawing from a copy leaves the job's stream in the same state whether or not the worker is remote.
        rng = np.random.default_rng(deepcopy(job.rng).integers(2**63))
        problem = problem.subsample("common" if pooled else "each")
        rough = major_factors(Sample(problem.filled_in.data, problem.residual_df))
        size = min(rough + rough // 2 + 4, most + _SPARE, problem.variables)
        draws = 4 if min(problem.variables, problem.rows) <= 200 else 2
        spec = ModelSpec(LoadingPattern(size), MatrixT(), NoiseSpec(pooled=pooled))
        samples = working_samples(problem, spec, draws, rng, tick)
    totals = [] if pooled else _totals(problem)
    samples = [Sample(np.delete(root, totals, axis=0), rows) for root, rows in samples]
    return count_probabilities(samples, pooled, most, tick)


def _totals(problem: Problem) -> list[int]:
    """Return the few variables, if any, that are sums of several others in the complete rows.

    A total shares the noise of all its parts, which a factor model can only mimic with a factor for each.
    """
    if problem.data.shape[1] < problem.variables + len(problem.basis):
        return []
    root, design = problem.data, np.linalg.qr(problem.basis.T).Q
    root = root - root @ design @ design.T
    root /= np.maximum(np.linalg.norm(root, axis=1, keepdims=True), 1e-300)
    # A duplicate stays, since it will take a factor in the fit too.
    totals = [total for total, parts in combinations(root @ root.T, _EXACT).items() if len(parts) > 1]
    return (
        totals if len(totals) <= problem.variables // 4 else []
    )  # with more, the data are simply of low rank
