"""From a sampler's draws to the posterior that is reported."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bayesfa.arrays import Bools, Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.threads import split
from bayesfa.model.priors.base import Symmetry
from bayesfa.model.rotation import Rotation
from bayesfa.model.rotation_target import RotationTarget
from bayesfa.model.spec import ModelSpec
from bayesfa.posterior.orientation import orient
from bayesfa.posterior.posterior import Posterior, common_variance, flatten
from bayesfa.posterior.triangular import triangularize
from bayesfa.samplers.draws import Draws


@dataclass(frozen=True)
class Presentation:
    """How draws are to be shown: in what units, after which rotation, and identified by "align" or "triangular"."""

    standardized: bool
    rotation: Rotation | None = None
    identification: str | None = None

    @property
    def target(self) -> RotationTarget | None:
        return self.rotation if isinstance(self.rotation, RotationTarget) else None

    @property
    def rotation_name(self) -> str | None:
        return "target" if isinstance(self.rotation, RotationTarget) else self.rotation

    def factors(self, count: int) -> list[str]:
        """Return the factors' names."""
        return list(self.target.factors) if self.target and self.target.factors else factor_names(count)

    def general_factor(self, count: int) -> int | None:
        """Return the position of the factor that the rotation makes a general one."""
        if self.target is not None:
            return self.target.general
        return 0 if self.rotation == "bifactor" and count > 1 else None


def factor_names(count: int) -> list[str]:
    return [f"F{number + 1}" for number in range(count)]


def assemble(
    draws: Draws, problem: Problem, spec: ModelSpec, standardized: bool, rng: Generator
) -> Posterior:
    """Put draws in the units that are reported. Their loadings are used up."""
    loadings, kept, lead = np.ascontiguousarray(draws.loadings), problem.kept, draws.noise.shape[:2]
    flat, ordinal = replace(draws, loadings=loadings).map(flatten), problem.rest.levels > 0
    uniquenesses, scale = (np.empty(flat.noise.shape, loadings.dtype) for _ in range(2))
    coefficients = np.empty((len(scale), *problem.offset.shape))
    thresholds = np.tile(problem.all_thresholds, (len(scale), 1))
    owners = np.repeat(np.arange(problem.variables), np.maximum(problem.rest.levels - 1, 0))
    for block in split(len(scale), problem.variables * (loadings.shape[3] + 8)):
        own = flat.map(itemgetter(block))
        spread = np.sqrt(common_variance(own.loadings, own.correlations) + own.noise)
        unit = np.where(ordinal, 1.0 / spread, problem.unit) if len(owners) else problem.unit[None]
        shifts = problem.to_coefficients @ _draw_means(own, problem, rng).mT
        if (cuts := own.thresholds) is not None:
            # Only the distance from a threshold to the intercept is identified.
            if spec.intercept and len(owners):
                cuts = cuts - shifts[:, 0, owners]
                shifts[:, 0, ordinal] = 0.0
            thresholds[block, problem.kept_cuts] = cuts * unit[:, owners]
        coefficients[block] = problem.offset + _widen(shifts * unit[:, None, :], kept, 0.0)
        divisor = spread if standardized else 1.0 / unit
        own.loadings[:] /= divisor[:, :, None].astype(loadings.dtype)
        uniquenesses[block], scale[block] = own.noise / divisor**2, divisor * unit
    uniquenesses, scale, coefficients, thresholds = (
        array.reshape(*lead, *array.shape[1:]) for array in (uniquenesses, scale, coefficients, thresholds)
    )
    return Posterior(
        _widen(loadings, kept, 0.0),
        _widen(uniquenesses, kept, float(standardized)),
        _widen(scale, kept, 0.0),
        coefficients,
        thresholds,
        draws.correlations,
        None if draws.included is None else _widen(draws.included, kept, False),
        draws.log_likelihood,
        draws.diverging,
    )


def identify(
    posterior: Posterior, spec: ModelSpec, shown: Presentation, n_threads: int = 1
) -> tuple[Posterior, list[int]]:
    """Give the draws a common orientation, using up their loadings.

    Also returns any triangular columns whose sign their diagonal can't fix.
    """
    loadings, correlations, included = posterior.loadings, posterior.correlations, posterior.included
    weak: list[int] = []
    if shown.identification == "triangular":
        loadings, correlations, weak = triangularize(
            loadings, correlations, rotate=not spec.pattern.triangular
        )
    if shown.rotation is not None or shown.identification == "align":
        options = {
            "align": shown.identification is not None,
            "fixed_axes": spec.symmetry is Symmetry.PERMUTATIONS,
        }
        oriented = orient(loadings, correlations, rotation=shown.rotation, n_threads=n_threads, **options)
        loadings, correlations = oriented.loadings, oriented.correlations
        if included is not None and oriented.order is not None:
            for chain, draw in np.argwhere((oriented.order != np.arange(posterior.n_factors)).any(axis=2)):
                included[chain, draw] = included[chain, draw].take(oriented.order[chain, draw], axis=1)
        else:
            included = None
    return replace(posterior, loadings=loadings, correlations=correlations, included=included), weak


def _draw_means(own: Draws, problem: Problem, rng: Generator) -> Floats:
    """In an orthonormal basis, the mean's coordinates are the data's plus one row's worth of the model's spread."""
    if own.means is not None:
        return own.means
    count, variables, size = own.loadings.shape
    rank = problem.to_coefficients.shape[1]
    scores = rng.standard_normal((count, size, rank))
    if own.correlations is not None:
        scores = np.linalg.cholesky(own.correlations) @ scores
    means = rng.standard_normal((count, variables, rank), own.noise.dtype) * np.sqrt(own.noise)[:, :, None]
    return np.asarray(means + own.loadings @ scores.astype(own.loadings.dtype))


def _widen(values: NDArray[Any], kept: Bools, filler: float) -> NDArray[Any]:
    """Put the variables that were left out back in their places, along the third axis."""
    if kept.all():
        return values
    result: NDArray[Any] = values.take(np.maximum(np.cumsum(kept) - 1, 0), axis=2)
    result[:, :, ~kept] = filler
    return result
