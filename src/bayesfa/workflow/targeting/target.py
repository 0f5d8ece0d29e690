"""The course of a targeted fit: size the model, cross-validate, and start sampling at what that favours."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem, Units
from bayesfa.model.spec import Model
from bayesfa.samplers.gibbs.chain import sweep_cost
from bayesfa.samplers.gibbs.driver import Gibbs, GibbsSampler, start_chains
from bayesfa.samplers.method import Job, Method, Sampler
from bayesfa.samplers.starts import Point, starting_points
from bayesfa.workflow.targeting.curve import cross_validate
from bayesfa.workflow.targeting.folds import Fold
from bayesfa.workflow.targeting.grid import Grid, default_grid
from bayesfa.workflow.targeting.mixture import mixture_sampler, stratify
from bayesfa.workflow.targeting.modes import component_start, fixing, outcome_start
from bayesfa.workflow.targeting.noise import guide_noise
from bayesfa.workflow.targeting.pilot import run_pilot
from bayesfa.workflow.targeting.walk import Walk

_SCATTERED = 4


@dataclass(frozen=True)
class Target:
    """How the outcome's noise variance is to be set.

    Attributes
    ----------
    kind : "sampled", "fixed", "cv" or "average"
    variances : array or None
        The one fixed value, or a grid; None is the default grid.
    relative : bool
        Whether those are shares of the outcome's variance.
    most_columns : int or None
        How far the number of columns may grow; None keeps the job's own.
    make_model : function
        Gives the model with some number of columns, in a problem's units.
    check_size : function
        Refuses a number of columns that is too large.
    """

    kind: str
    variances: Floats | None
    relative: bool
    folds: list[Fold]
    units: Units
    intercept: bool
    method: Method
    most_columns: int | None
    make_model: Callable[[int, Problem], Model]
    check_size: Callable[[Job], None]

    def start(self, job: Job) -> Sampler:
        """Return a sampler whose account has the tuning's results."""
        problem, tuned = job.problem, self.kind in ("cv", "average")
        job = replace(job, model=guide_noise(job.model, problem))
        grid = None if self.variances is None else Grid(self.variances, self.relative)
        if self.most_columns is not None or (tuned and grid is None):
            most = None if self.most_columns is None else min(self.most_columns, problem.variables - 1)
            pilot = run_pilot(job, most)
            job = replace(job, model=replace(job.model, n_factors=pilot.columns))
            grid = grid or default_grid(problem, self.relative, pilot.unexplained)
            self.check_size(job)
        if self.kind == "sampled" or grid is None:
            sampler = self._start(job)
        elif tuned:
            sampler = self._tune(job, grid)
        else:
            sampler = self._sample(job, grid, np.ones(1))
        unit = problem.variance[-1] * problem.unit[-1] ** 2 if self.relative else 1.0
        sampler.account.facts |= {"outcome_variance_kind": self.kind, "outcome_variance_unit": float(unit)}
        return sampler

    def _tune(self, job: Job, grid: Grid) -> Sampler:
        columns = job.model.n_factors
        walk = Walk(
            self.make_model, columns, grid, self.units, self.intercept, sweep_cost(job.problem, columns)
        )
        curve = cross_validate(job, walk, self.folds)
        best = np.arange(len(curve.mse)) == curve.mse.argmin()
        weights = stratify(curve.support) if self.kind == "average" else best.astype(float)
        sampler = self._sample(job, grid, weights)
        sampler.account.traces |= {
            "cv_outcome_variance": grid.values,
            "cv_mse": curve.mse,
            "cv_mse_se": curve.mse_se,
            "cv_weight": weights,
        }
        sampler.account.facts |= {"folds": len(self.folds), "calibration": curve.calibration(weights)}
        return sampler

    def _sample(self, job: Job, grid: Grid, weights: Floats) -> Sampler:
        variances = grid.working(job.problem)[weights > 0.0]
        job = replace(job, model=fixing(job.model, variances[0]))
        if len(variances) == 1:
            sampler = self._start(job)
        else:
            sampler = mixture_sampler(job, _starts(job), variances, weights[weights > 0.0])
        sampler.account.facts["outcome_variance"] = float(weights @ grid.values)
        return sampler

    def _start(self, job: Job) -> Sampler:
        if isinstance(self.method, Gibbs):
            return GibbsSampler(job, start_chains(job, _starts(job)))
        return self.method.start(job)


def _starts(job: Job) -> list[Point]:
    """Return starts for both kinds of mode, and scattered ones for any others."""
    problem = job.problem.filled_in()
    own = [start(problem, job.model, job.rng) for start in 2 * [component_start, outcome_start]]
    return own + starting_points(problem, job.model, job.rng, _SCATTERED)
