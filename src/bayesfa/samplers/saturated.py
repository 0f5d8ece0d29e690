"""The correlations that a factor model tries to reproduce, for fit indices and the scree plot."""

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import Tick
from bayesfa.model.priors import MatrixT
from bayesfa.model.spec import Model
from bayesfa.samplers.gibbs.cells import group_cells
from bayesfa.samplers.gibbs.chain import Chain
from bayesfa.samplers.method import Job
from bayesfa.samplers.starts import starting_points

MOST_VARIABLES = 1000

_SWEEPS = 40  # to settle, and as many again to average
_MANY_CELLS = 500_000


def describe_sample(job: Job) -> dict[str, Floats]:
    """Return the "eigenvalues" of the sample correlations and, unless the data are wide, the matrix itself."""
    problem, data = job.problem, job.problem.data
    if problem.variables >= problem.freedom or problem.variables > MOST_VARIABLES:
        data = problem.filled_in().data
        data = data / np.linalg.norm(data, axis=1, keepdims=True)
        small = data.T @ data if len(data) > data.shape[1] else data @ data.T
        return {"eigenvalues": np.linalg.eigvalsh(small)[::-1].copy()}
    rest = problem.rest
    if not problem.latent:
        scatter = data @ data.T
    elif rest.values.size > _MANY_CELLS and rest.side is None and not rest.levels.any():
        scatter = _pairwise_scatter(problem)
    else:
        scatter = job.runner.map(_latent_scatter, [job], "Estimating correlations", 2 * _SWEEPS)[0]
    spread = np.sqrt(scatter.diagonal())
    correlation, matrix = scatter / np.outer(spread, spread), np.eye(len(problem.kept))
    matrix[np.ix_(problem.kept, problem.kept)] = correlation
    return {"eigenvalues": np.linalg.eigvalsh(correlation)[::-1].copy(), "sample_correlation": matrix}


def _pairwise_scatter(problem: Problem) -> Floats:
    """Average each product over the rows that have both cells. Missing cells hold zeros in `data`."""
    seen = (~np.isnan(problem.rest.values)).astype(np.float32)
    counts = problem.freedom + len(problem.basis) - len(seen) + seen.T @ seen
    return np.asarray(problem.data @ problem.data.T / np.maximum(counts, 1.0))


def _latent_scatter(job: Job, tick: Tick) -> Floats:
    """Average the latent values' scatter under a model with factors to spare.

    That estimates what polychoric or full-information correlations do, for any mix of cells. The fitted model's own
    latent values would not do: they lean towards it, and would hide its misfit.
    """
    problem = job.problem
    model = Model(min(problem.variables - 1, 2 * job.model.n_factors + 8), MatrixT())
    start = starting_points(problem.filled_in(), model, job.rng, 1)[0]
    chain = Chain(problem, model, start, job.rng, group_cells(problem))
    chain.warm_up(_SWEEPS, tick)
    scatter = np.zeros((problem.variables,) * 2)
    for _ in range(_SWEEPS):
        chain.skip(1, tick)
        scatter += chain.state.rows.data @ chain.state.rows.data.T
    return scatter
