"""Maximizing the evidence lower bound (ELBO) from minibatches."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize

from bayesfa.arrays import Floats
from bayesfa.dialect import setting
from bayesfa.kernels.threads import Tick
from bayesfa.samplers.gradient.families import Family
from bayesfa.samplers.gradient.unconstrained import Evaluator, Unconstrained

GROUP = 32
"""Steps whose gradients are averaged into one move."""
MODE_PASSES = 300

_FIRST_RATE, _FIRST_MOVES, _GROWTH = 0.3, 24, 1.5
_RELAXED = 4.0  # the sum of a round's rates must reach this, or it could look settled only for being slow
_MEAN_TOLERANCE, _WIDTH_TOLERANCE = 0.1, 0.05  # in standard deviations, and as a share of them


def find_mode(target: Unconstrained, start: Floats, tick: Tick) -> tuple[float, Floats]:
    """Return the peak's log density and its place, to within a fraction of the posterior's width."""
    evaluator, widths = Evaluator(target), target.widths(start)

    def objective(offset: Floats) -> tuple[float, Floats]:
        values, gradients = evaluator((start + widths * offset)[None])
        tick(1)
        return -values[0] if np.isfinite(values[0]) else np.inf, -gradients[0] * widths

    options = {"maxfun": MODE_PASSES, "gtol": 0.02, "ftol": 0.0, "maxcor": 30}
    result = minimize(objective, np.zeros(target.size), jac=True, method="L-BFGS-B", options=options)
    return -float(result.fun), start + widths * result.x


class Estimator:
    """Estimates the log density and its gradient at mirrored pairs of draws, with a random batch to each pair.

    A plain minibatch gradient has a variance, relative to the posterior's width, that grows with the number of
    rows. Here each batch is also evaluated at an anchor where the exact answer is known, and its error there is
    taken off. What remains depends on the batch's size alone.
    """

    def __init__(self, target: Unconstrained, batch: int, anchor: Floats, rng: Generator) -> None:
        self.target, self.rng, self.anchor = target, rng, anchor.copy()
        self.batch = min(batch, target.rows)
        self._evaluator = Evaluator(target, self.batch)
        self._exact = Evaluator(target)(self.anchor[None])

    def __call__(self, family: Family, half: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the noise `half` followed by its mirror image, and the log densities and gradients there."""
        noise, offsets, pairs = np.concatenate([half, -half]), family.offsets(half), len(half)
        points = np.empty((3, pairs, self.target.size))
        points[0], points[1], points[2] = family.mean + offsets, family.mean - offsets, self.anchor
        if self.batch == self.target.rows:
            return noise, *self._evaluator(points[:2].reshape(2 * pairs, -1))
        batches = self.rng.integers(self.target.rows, size=(pairs, self.batch), dtype=np.intp)
        values, gradients = self._evaluator(points.reshape(3 * pairs, -1), batches)
        values, gradients = values.reshape(3, pairs), gradients.reshape(points.shape)
        error = gradients[2] - self._exact[1]
        values = values[:2] - (values[2] - self._exact[0]) - np.vecdot(points[:2] - self.anchor, error)
        return noise, values.ravel(), (gradients[:2] - error).reshape(2 * pairs, -1)


class Ascent(NamedTuple):
    """How an optimization ended."""

    family: Family
    elbo: Floats  # an estimate at each step, up to a constant
    converged: bool
    batch: int


def ascend(
    target: Unconstrained, family: Family, batch: int, growing: bool, most: int, rng: Generator, tick: Tick
) -> Ascent:
    """Take rounds of steps, each longer and gentler than the last, until two in a row agree on average.

    If `growing`, the batch doubles with each round after the first few, which would be enough but for noise.
    """
    history: list[Floats] = []
    rate, moves, left, converged = _FIRST_RATE, float(_FIRST_MOVES), most, False
    while left and not converged:
        mean, deviations = family.mean.copy(), family.deviations()
        steps = GROUP * round(moves)
        steps = left if left < 1.5 * steps else steps  # a short last round would be a noisy one
        elbo, progress = _run_round(Estimator(target, batch, mean, rng), family, steps, rate, tick)
        history.append(elbo)
        converged = bool(
            progress >= _RELAXED
            and np.max(np.abs(family.mean - mean) / deviations) < _MEAN_TOLERANCE
            and np.max(np.abs(np.log(family.deviations() / deviations))) < _WIDTH_TOLERANCE
        )
        if growing and len(history) > 3 and not converged:
            batch *= 2
        left, moves, rate = left - steps, moves * _GROWTH, rate / math.sqrt(_GROWTH)
    return Ascent(family, np.concatenate(history), converged, min(batch, target.rows))


def _run_round(
    estimator: Estimator, family: Family, steps: int, rate: float, tick: Tick
) -> tuple[Floats, float]:
    """Leave the family at its average over the round. Returns the ELBO's estimates and the sum of the rates."""
    elbo, progress, sums = np.empty(steps), 0.0, [np.zeros_like(array) for array in family.state]
    groups = np.array_split(elbo, math.ceil(steps / GROUP))
    for group in groups:
        half = estimator.rng.standard_normal((len(group), family.noise_size))
        noise, values, gradients = estimator(family, half)
        if not np.isfinite(gradients).all():
            raise FloatingPointError(
                "ADVI overflowed. The priors are probably far from the data's scale; "
                f"try scale=True, or {setting('method', 'gibbs')}."
            )
        log_density, used = family.step(noise, gradients, rate)
        weights = values - log_density
        group[:] = 0.5 * (weights[: len(group)] + weights[len(group) :])
        progress += used
        for total, array in zip(sums, family.state, strict=True):
            total += array
        tick(len(group))
    family.state = [total / len(groups) for total in sums]
    return elbo, progress
