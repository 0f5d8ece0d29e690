"""From a sampler's draws to the posterior that is reported."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats
from bayesfa.data.problem import Problem
from bayesfa.model.spec import Draws
from bayesfa.posterior.orientation import orient
from bayesfa.posterior.posterior import Posterior, common_variance
from bayesfa.posterior.triangular import triangularize


@dataclass(frozen=True)
class Form:
    """How draws are to be presented."""

    standardized: bool
    intercept: bool  # whether the design's first term is one
    rotation: str | None
    aligned: bool
    triangular: bool
    turnable: bool  # whether the sampler left the factors free to spin


def assemble(
    draws: Draws, problem: Problem, form: Form, rng: Generator, n_threads: int = 1
) -> tuple[Posterior, list[int]]:
    """Return the posterior, and any triangular columns whose sign their diagonal can't fix. Uses up `draws`."""
    loadings, correlations, kept = draws.pop("loadings"), draws.get("correlations"), problem.kept
    chains, count = loadings.shape[:2]
    ordinal = problem.rest.levels > 0
    uniquenesses, scale = np.empty((2, *loadings.shape[:3]), loadings.dtype)
    coefficients = np.empty((chains, count, *problem.offset.shape))
    coefficients[:] = problem.offset
    thresholds = np.tile(problem.all_thresholds, (chains, count, 1))
    owners = np.repeat(np.arange(problem.variables), np.maximum(problem.rest.levels - 1, 0))
    for i in range(chains):
        own = {name: array[i] for name, array in draws.items()}
        spread = np.sqrt(common_variance(loadings[i], own.get("correlations")) + own["noise"])
        unit = np.where(ordinal, 1.0 / spread, problem.unit)
        shifts = problem.to_coefficients @ _draw_means(loadings[i], own, problem, rng).mT
        if len(owners):
            cuts = own["thresholds"]
            if form.intercept:  # only the distance from a threshold to the intercept is identified
                cuts = cuts - shifts[:, 0, owners]
                shifts[:, 0, ordinal] = 0.0
            thresholds[i][:, problem.kept_cuts] = cuts * unit[:, owners]
        coefficients[i] += _widen(shifts * unit[:, None, :], kept, 0.0, axis=2)
        divisor = spread if form.standardized else 1.0 / unit
        loadings[i] /= divisor[:, :, None].astype(loadings.dtype)
        uniquenesses[i], scale[i] = own["noise"] / divisor**2, divisor * unit
    loadings = _widen(loadings, kept, 0.0, axis=2)
    included = _widen(draws["included"], kept, False, axis=2) if "included" in draws else None

    weak: list[int] = []
    if form.triangular:
        loadings, correlations, weak = triangularize(loadings, correlations, rotate=form.turnable)
    if form.rotation is not None or (form.aligned and not form.triangular):
        options = {"align": form.aligned, "fixed_axes": not form.turnable}
        oriented = orient(loadings, correlations, rotation=form.rotation, n_threads=n_threads, **options)
        loadings, correlations = oriented.loadings, oriented.correlations
        if included is not None:
            order = oriented.order
            included = None if order is None else np.take_along_axis(included, order[:, :, None, :], axis=3)
    uniquenesses = _widen(uniquenesses, kept, float(form.standardized), axis=2)
    scale = _widen(scale, kept, 0.0, axis=2)
    return Posterior(loadings, uniquenesses, scale, coefficients, thresholds, correlations, included), weak


def _draw_means(loadings: Floats, own: Draws, problem: Problem, rng: Generator) -> Floats:
    """In an orthonormal basis, the mean's coordinates are the data's plus one row's worth of the model's spread."""
    if "means" in own:
        return own["means"]
    count, variables, size = loadings.shape
    rank = problem.to_coefficients.shape[1]
    scores = rng.standard_normal((count, size, rank))
    if "correlations" in own:
        scores = np.linalg.cholesky(own["correlations"]) @ scores
    means = rng.standard_normal((count, variables, rank)) * np.sqrt(own["noise"])[:, :, None]
    return np.asarray(means + loadings @ scores.astype(loadings.dtype) + own.get("coordinates", 0.0))


def _widen(values: NDArray[Any], kept: Bools, filler: float, axis: int) -> NDArray[Any]:
    """Put the variables that were left out back in their places."""
    if kept.all():
        return values
    result: NDArray[Any] = values.take(np.maximum(np.cumsum(kept) - 1, 0), axis=axis)
    np.moveaxis(result, axis, 0)[~kept] = filler
    return result
