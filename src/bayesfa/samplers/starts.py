"""Places to start from: principal components, perturbed more and more, in an orientation that suits the prior."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.model.priors.base import Symmetry
from bayesfa.model.rotation import best_start, rotate, triangular_turn
from bayesfa.model.spec import ModelSpec

_SPARE_COMPONENTS = 4


class Point(NamedTuple):
    """One value of the parameters, in working units."""

    loadings: Floats  # (variables, factors)
    noise: Floats
    correlations: Floats


def principal_components(data: Floats, count: int) -> Floats:
    """Return the (variables, count) loadings of the leading components of data @ data.T, padded with zeros."""
    wide = data.shape[0] > data.shape[1]
    values, vectors = np.linalg.eigh(data.T @ data if wide else data @ data.T)
    values, vectors = np.maximum(values[::-1][:count], 0.0), vectors[:, ::-1][:, :count]
    return np.pad(data @ vectors if wide else vectors * np.sqrt(values), ((0, 0), (0, count - len(values))))


def starting_points(problem: Problem, spec: ModelSpec, rng: Generator, count: int) -> list[Point]:
    """Return starts for a complete problem. The first is nearly the plain principal components."""
    size, variances = spec.n_factors, np.square(problem.data).sum(axis=1) / problem.residual_df
    spread = np.sqrt(np.full_like(variances, variances.mean()) if spec.noise.pooled else variances)
    data = problem.data / (np.sqrt(problem.residual_df) * spread[:, None])
    components = principal_components(data, size + _SPARE_COMPONENTS)
    points, neglected = [], np.ones(len(data))
    for index in range(count):
        if index % 2 and not spec.noise.pooled:
            loadings = _through_variables(data, size, neglected, rng)
        else:
            tilt = rng.normal(0.0, index / count, (components.shape[1], size)) / np.sqrt(size + 1.0)
            loadings = components @ np.linalg.qr(np.eye(*tilt.shape) + tilt).Q
        noise = np.maximum(variances / spread**2 - np.square(loadings).sum(axis=1), 0.02)
        neglected = np.minimum(neglected, noise)
        loadings += rng.normal(0.0, min(0.02, problem.residual_df**-0.5), loadings.shape)
        loadings, correlations = orient_start(loadings, spec, index)
        points.append(Point(loadings * spread[:, None], noise * spread**2, correlations))
    return points


def _through_variables(data: Floats, size: int, neglected: Floats, rng: Generator) -> Floats:
    """Pass each factor through a variable, picked at random among those that are left to explain.

    The modes of a model with too few factors mostly differ in which close-knit variables get one. So the first goes
    to a variable of which all earlier starts left a large share `neglected`.
    """
    loadings = np.zeros((len(data), size))
    for a in range(size):
        left = np.maximum(1.0 - np.square(loadings).sum(axis=1), 1e-6)
        weights = left if a else neglected**4
        picks = rng.choice(len(data), 3, p=weights / weights.sum())
        columns = (data @ data[picks].T - loadings @ loadings[picks].T) / np.sqrt(left[picks])
        loadings[:, a] = columns[:, np.sum(columns**4, axis=0).argmax()]
    return loadings


def orient_start(loadings: Floats, spec: ModelSpec, variant: int = 0) -> tuple[Floats, Floats]:
    """Return loadings with the same covariance, turned to where the prior is high, and their correlations."""
    size, correlations = spec.n_factors, np.eye(spec.n_factors)
    if spec.pattern.triangular and not spec.loading_prior.sparse:
        return loadings @ triangular_turn(loadings[:size]), correlations
    if size < 2 or spec.loading_prior.symmetry is Symmetry.ROTATIONS:
        return loadings, correlations
    rotation = ("oblimin", "geomin", "varimax")[variant % 3] if spec.correlated else "varimax"
    start = best_start(loadings, rotation) if spec.loading_prior.sparse else None
    rotated, oblique = rotate(loadings[None], rotation, start)
    loadings, correlations = rotated[0], correlations if oblique is None else oblique[0]
    order = np.argsort(-np.square(loadings).sum(axis=0))
    if spec.pattern.triangular:
        from scipy.optimize import linear_sum_assignment

        squares = np.square(loadings[:size])
        order = linear_sum_assignment(np.cumsum(squares, axis=0) - squares)[1]  # lose the least to the zeros
    return loadings[:, order], correlations[np.ix_(order, order)]
