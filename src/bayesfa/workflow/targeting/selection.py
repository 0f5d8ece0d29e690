"""From a joint model to a targeted one: size it, cross-validate, and fix the outcome's variance."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfa.arrays import Floats
from bayesfa.model.spec import ModelSpec, OutcomeSpec
from bayesfa.samplers.gibbs.chain import parameter_steps, sweep_cost
from bayesfa.samplers.method import Job
from bayesfa.workflow.request import Request, Targeting
from bayesfa.workflow.targeting.curve import cross_validate
from bayesfa.workflow.targeting.folds import Fold
from bayesfa.workflow.targeting.grid import VarianceGrid, default_grid
from bayesfa.workflow.targeting.pilot import run_pilot
from bayesfa.workflow.targeting.walk import Walk

_STRATA = 20


@dataclass(frozen=True)
class Tuning:
    """How a regression's outcome variance was set.

    Attributes
    ----------
    kind : "sampled", "fixed", "cv" or "average"
    unit : float
        The variance, in the outcome's units, that the others here are multiples of.
    variance : float or None
        The value that was fixed, or the mean of those that were mixed.
    folds, calibration
        After cross-validation: the number of folds, and the factor that scales predictive variances to their errors.
    grid, mse, mse_se, weights : arrays
        Along the grid: the held-out mean squared error, its standard error, and each value's weight in the fit.
    """

    kind: str
    unit: float
    variance: float | None = None
    folds: int | None = None
    calibration: float | None = None
    grid: Floats | None = None
    mse: Floats | None = None
    mse_se: Floats | None = None
    weights: Floats | None = None


def size_model(
    job: Job, targeting: Targeting, relative: bool, most: int | None
) -> tuple[ModelSpec, VarianceGrid | None]:
    """Return the model with as many columns as it can use, up to `most` if that is given, and the variances to try."""
    problem, grid = (
        job.problem,
        None if targeting.variances is None else VarianceGrid(targeting.variances, relative),
    )
    if most is None and (grid is not None or targeting.kind == "sampled"):
        return job.spec, grid
    guided = replace(job, spec=replace(job.spec, noise=job.spec.noise.guided(problem)))
    pilot = run_pilot(guided, None if most is None else min(most, problem.variables - 1))
    return job.spec.with_factors(pilot.columns), grid or default_grid(problem, relative, pilot.unexplained)


def select_outcome(
    job: Job, request: Request, grid: VarianceGrid | None, folds: list[Fold]
) -> tuple[ModelSpec, Tuning]:
    """Return the model to sample, and what cross-validation found."""
    assert request.targeting is not None
    problem, kind, weights = job.problem, request.targeting.kind, np.ones(1)
    spec = replace(job.spec, noise=job.spec.noise.guided(problem))
    unit = problem.variance[-1] * problem.unit[-1] ** 2 if request.presentation.standardized else 1.0
    tuning = Tuning(kind, float(unit))
    if kind == "sampled" or grid is None:
        return spec, tuning
    if kind != "fixed":
        pace = sweep_cost(problem, spec.n_factors), parameter_steps(problem, spec.with_outcome_variance(1.0))
        curve = cross_validate(job, Walk(job.spec, grid, request.units, *pace, problem.rows), folds)
        best = np.arange(len(curve.mse)) == curve.mse.argmin()
        mixes = kind == "average" and request.method.mixes_variances
        weights = stratify(curve.support) if mixes else best.astype(float)
        found = len(folds), curve.calibration(weights), grid.values, curve.mse, curve.mse_se, weights
        tuning = Tuning(kind, float(unit), None, *found)
    outcome = OutcomeSpec(tuple(grid.working(problem)[weights > 0.0]), tuple(weights[weights > 0.0]))
    return replace(spec, outcome=outcome), replace(tuning, variance=float(weights @ grid.values))


def stratify(weights: Floats) -> Floats:
    """Round weights to whole twentieths, so that no time goes on values that hardly count."""
    picks = np.searchsorted(np.cumsum(weights), (np.arange(_STRATA) + 0.5) / _STRATA * weights.sum())
    return np.bincount(picks, minlength=len(weights)) / _STRATA
