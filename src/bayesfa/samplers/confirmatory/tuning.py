"""Warm-up: the metric, the step size and the duration of a trajectory, which all chains share."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.information import InverseRoot
from bayesfa.samplers.confirmatory.density import Density, new_point
from bayesfa.samplers.confirmatory.hamiltonian import MOST_LEAPFROGS, Metric, Trajectory, advance, pack_metric
from bayesfa.samplers.confirmatory.target import Target

_QUARTER_TURN = 0.5 * np.pi  # the duration that takes a standard normal to an independent draw
_NEARLY_NORMAL = 1.4  # the widest standard deviation, as a multiple of the metric's
_ROUNDS = 5
_WINDOW = 40


@dataclass(frozen=True, eq=False)
class Tuning:
    metric: Metric
    step: float
    duration: float
    nearly_normal: bool = False

    def trajectory(self, target: Target) -> Trajectory:
        points = np.stack([new_point(target.density)] * 3)
        return Trajectory(self.metric, target.ridges, np.array([self.step, self.duration]), points)


def draw_width(density: Density) -> int:
    """Return the length of a row that `advance` writes."""
    return len(density.coordinate) + len(density.precision) + len(density.members[0])


def scatter_starts(
    target: Target, mode: Floats, root: InverseRoot, chains: int, rng: Generator
) -> list[Floats]:
    """Return a point for each chain, from the normal approximation at the mode as far as the support allows."""
    points, top = [], target.evaluate(mode)[0]
    for _ in range(chains):
        step = root.times(rng.standard_normal(len(mode)))
        trials = (target.evaluate(mode + share * step) for share in np.r_[1.5 * 0.7 ** np.arange(20), 0.0])
        points.append(next(point for height, point in trials if height > top - 2.0 * len(mode)))
    return points


def first_tuning(root: InverseRoot) -> Tuning:
    """Return what suits a normal posterior with this root of its covariance."""
    return Tuning(pack_metric(root), min(1.4 * sum(map(len, root.own)) ** -0.25, 0.8), _QUARTER_TURN)


def tune(
    target: Target, points: list[Floats], root: InverseRoot, rng: Generator, earlier: Floats | None = None
) -> tuple[Tuning, int]:
    """Move the points, and adapt in rounds until the draws are no wider than a trajectory is long.

    A posterior that is nearly normal keeps the metric that it is given. Any other gets the information averaged
    over its draws, which is stiff in every direction that is stiff somewhere. The width of any `earlier` draws
    counts too. Also returns the steps that each point took.
    """
    density, size, tuning, taken = target.density, target.coordinates.size, first_tuning(root), 0
    least = 1.0 if earlier is None else _width(earlier, root)
    for round_ in range(_ROUNDS):
        path, steps = tuning.trajectory(target), []
        out = np.empty((len(points), _WINDOW * min(round_ + 1, 3), draw_width(density)))
        for point, rows in zip(points, out, strict=True):
            advance(rng, density, path, point, 0.3, rows[: _WINDOW // 4])
            advance(rng, density, path, point, 0.1, rows[_WINDOW // 4 :])
            steps.append(path.settings[0])
        positions = out[:, _WINDOW // 4 :, len(density.coordinate) :][..., :size].reshape(-1, size)
        step, width, taken = (
            float(np.median(steps)),
            max(_width(positions, root), least),
            taken + out.shape[1],
        )
        easy = earlier is None and width < _NEARLY_NORMAL and step > 1.2 * size**-0.25
        duration = min(_QUARTER_TURN * (1.05 if easy else width), step * MOST_LEAPFROGS)
        if easy or round_ + 1 == _ROUNDS or (round_ > 0 and duration < 1.3 * tuning.duration):
            break
        if round_ < 2 and earlier is None:
            root = target.information(positions).inverse_root()
            duration = min(_QUARTER_TURN * _width(positions, root), step * MOST_LEAPFROGS)
        tuning = Tuning(pack_metric(root), step, duration)
    return Tuning(tuning.metric, step, duration, width < _NEARLY_NORMAL), taken


def _width(positions: Floats, root: InverseRoot) -> float:
    return float(np.sqrt(np.max(positions.var(axis=0) / root.variances(), initial=1.0)))
