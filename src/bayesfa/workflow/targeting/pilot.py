"""A short run of the joint model, to see how many columns of loadings the data can use."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bayesfa.kernels.threads import Tick
from bayesfa.model.parameters import Parameters
from bayesfa.model.priors.noise import LEAST_RATE
from bayesfa.model.rows import regression
from bayesfa.samplers.gibbs.chain import Chain, sweep_cost
from bayesfa.samplers.method import Job
from bayesfa.workflow.targeting.starts import component_start

_SWEEPS = 60  # to settle, and as many again to measure
_SPARE = 2
_DEAR = 0.02  # nominal seconds a sweep, past which minor factors aren't worth more columns


class Pilot(NamedTuple):
    columns: int
    unexplained: float  # the share of the outcome's variance that the predictors leave


def run_pilot(job: Job, most: int | None) -> Pilot:
    """Raise the number of columns, up to `most`, until the last are idle. None keeps the job's own number."""
    columns = job.spec.n_factors
    if most is not None:
        # Real data that are wide never run out of factors, but past a third of the rows more add only noise.
        most = min(most, max(job.problem.residual_df // 3, columns + 1, _SPARE))
        columns = min(columns + 2 * _SPARE, most)
    while True:
        busy, unexplained = job.runner.map(partial(_try, job), [columns], "Sizing the model", 2 * _SWEEPS)[0]
        if (
            most is None
            or columns == most
            or busy + _SPARE <= columns
            or sweep_cost(job.problem.filled_in, columns) > _DEAR
        ):
            return Pilot(columns, unexplained)
        columns = min(columns + max(columns // 3, _SPARE), most)


def _try(job: Job, columns: int, tick: Tick) -> tuple[int, float]:
    problem, spec = job.problem.filled_in, job.spec.with_factors(columns)
    chain = Chain(problem, spec, component_start(problem, spec, job.rng), job.rng)
    chain.warm_up(_SWEEPS, tick)
    draws = chain.run(_SWEEPS // 3, 3)
    tick(_SWEEPS)
    whitened = draws.loadings / np.sqrt(draws.noise + LEAST_RATE * problem.variance)[..., None]
    strengths = np.median(np.linalg.eigvalsh(whitened.mT @ whitened), axis=0)
    # A factor weaker than this can't be told from sampling error in the covariances.
    busy = np.sum(strengths > np.sqrt(problem.variables / problem.residual_df))
    no_mean = np.zeros((len(whitened), 0, problem.variables))
    left = regression(Parameters(draws.loadings, draws.noise, no_mean, draws.correlations, no_mean[..., 0]))[
        2
    ]
    return int(busy), float(np.median(left) / problem.variance[-1])
