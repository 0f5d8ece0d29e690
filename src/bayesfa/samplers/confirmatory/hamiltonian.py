"""Hamiltonian steps, whitened by a root of the inverse information, that bounce off the support's walls.

So a variance near zero or a correlation near one needs no transformation, which would bend the posterior.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats, Ints
from bayesfa.kernels.jit import entry, kernel
from bayesfa.kernels.lanes import LANES, load, spread, store, total
from bayesfa.kernels.linalg import add_row, copy, row_dot
from bayesfa.kernels.variates import normal
from bayesfa.model.confirmatory.information import InverseRoot
from bayesfa.samplers.confirmatory.anchors import Ridges, jump_anchors
from bayesfa.samplers.confirmatory.density import (
    FORCE,
    GRADIENT,
    INCLUSION,
    MOMENTUM,
    POSITION,
    VALUES,
    Density,
    log_posterior,
    wall_normal,
)
from bayesfa.samplers.confirmatory.likelihood import INSIDE

MOST_LEAPFROGS = 200
_ACCEPTANCE = 0.83
_SHORT_SHARE = 0.05  # of the steps are much shorter, to get a chain out of a corner of the support


class Metric(NamedTuple):
    """The rows of an `InverseRoot` without their zeros, in runs of whole lanes."""

    weights: Floats
    runs: Ints  # (run, 3): its row, its first column and its length


def pack_metric(root: InverseRoot) -> Metric:
    starts = np.cumsum([0, *map(len, root.own)])
    pieces = [(block, start, start) for block, start in zip(root.own, starts, strict=False)]
    weights, runs = [np.empty(0)], [np.empty((0, 3), np.intp)]
    for block, row, column in [*pieces, (root.coupling, 0, starts[-2])]:
        if block.size:
            used = block != 0.0
            first = (column + used.argmax(axis=1)) // LANES * LANES
            end = np.where(used.any(axis=1), column + used.shape[1] - used[:, ::-1].argmax(axis=1), first)
            lengths = (end - first + LANES - 1) // LANES * LANES
            columns = np.arange(-LANES, used.shape[1] + LANES) + column
            inside = (columns >= first[:, None]) & (columns < (first + lengths)[:, None])
            weights.append(np.pad(block, ((0, 0), (LANES, LANES)))[inside])
            runs.append(np.c_[row + np.arange(len(block)), first, lengths])
    return Metric(np.concatenate(weights), np.concatenate(runs))


@kernel
def _whiten(metric: Metric, point: Floats) -> None:
    """force = R' gradient."""
    at = 0
    for j in range(0, point.shape[1], LANES):
        store(point, (FORCE, j), spread(0.0))
    for run in range(len(metric.runs)):
        slope, first = point[GRADIENT, metric.runs[run, 0]], metric.runs[run, 1]
        for j in range(first, first + metric.runs[run, 2], LANES):
            store(point, (FORCE, j), load(point, (FORCE, j)) + slope * load(metric.weights, (at,)))
            at += LANES


@kernel
def _leapfrog(density: Density, metric: Metric, point: Floats, step: float, out: Floats) -> tuple[float, int]:
    """Write where one leapfrog step leads, and return the log density there and the wall crossed."""
    copy(point, out)
    add_row(out, MOMENTUM, FORCE, 0.5 * step)
    at = 0
    for run in range(len(metric.runs)):
        sums, first = spread(0.0), metric.runs[run, 1]
        for j in range(first, first + metric.runs[run, 2], LANES):
            sums += load(out, (MOMENTUM, j)) * load(metric.weights, (at,))
            at += LANES
        out[POSITION, metric.runs[run, 0]] += step * total(sums)
    height, wall = log_posterior(density, out, 0.0)
    if wall == INSIDE:
        _whiten(metric, out)
        add_row(out, MOMENTUM, FORCE, 0.5 * step)
    return height, wall


class Trajectory(NamedTuple):
    """How to move, and room to do it in. `settings` has the step size and the mean duration."""

    metric: Metric
    ridges: Ridges
    settings: Floats
    points: Floats  # three


@kernel
def _bounce(density: Density, path: Trajectory, wall: int, step: float) -> bool:
    """Turn the momentum where a step would cross a wall, and say whether it was mirrored.

    It is mirrored in the wall if the step that would undo that meets the same wall, and reversed otherwise.
    Either way the move is its own inverse, and keeps both volume and energy.
    """
    point, trial, mirrored = path.points[0], path.points[1], path.points[2]
    copy(point, mirrored)
    wall_normal(density, mirrored, wall)
    _whiten(path.metric, mirrored)
    along = row_dot(mirrored, MOMENTUM, mirrored, FORCE) / (
        row_dot(mirrored, FORCE, mirrored, FORCE) + 1e-300
    )
    add_row(mirrored, MOMENTUM, FORCE, -2.0 * along)
    for i in range(point.shape[1]):
        mirrored[FORCE, i] = point[FORCE, i]
    undone = _leapfrog(density, path.metric, mirrored, -step, trial)[1] == wall
    for i in range(point.shape[1]):
        point[MOMENTUM, i] = mirrored[MOMENTUM, i] if undone else -point[MOMENTUM, i]
    return undone


@entry
def advance(
    rng: Generator, density: Density, path: Trajectory, point: Floats, gain: float, out: Floats
) -> None:
    """Take a Hamiltonian step for each row of `out`.

    A row gets the entries' values, the position, and the shrunk members' inclusion probabilities. The step size
    adapts at the rate `gain`, which must be zero after warm-up.
    """
    proposal, trial, size, entries = (
        path.points[0],
        path.points[1],
        len(density.precision),
        len(density.coordinate),
    )
    height = log_posterior(density, point, 0.0)[0]
    _whiten(path.metric, point)
    for draw in range(len(out)):
        duration, short = path.settings[1] * (0.7 + 0.6 * rng.random()), rng.random() < _SHORT_SHARE
        leapfrogs = min(int(duration / path.settings[0] + 1.0), MOST_LEAPFROGS)
        step = min(duration / leapfrogs, path.settings[0]) * (0.05 ** rng.random() if short else 1.0)
        for i in range(size):
            point[MOMENTUM, i] = normal(rng)
        copy(point, proposal)
        new_height, wasted = height, 0.0
        for _ in range(leapfrogs):
            reached, wall = _leapfrog(density, path.metric, proposal, step, trial)
            if wall == INSIDE:
                new_height = reached
                copy(trial, proposal)
            else:
                wasted += 0.5 if _bounce(density, path, wall, step) else 1.0
        gained = row_dot(proposal, MOMENTUM, proposal, MOMENTUM) - row_dot(point, MOMENTUM, point, MOMENTUM)
        change = new_height - height - 0.5 * gained
        chance = math.exp(min(change, 0.0)) if math.isfinite(change) else 0.0
        if rng.random() < chance:
            copy(proposal, point)
            height = new_height
        if density.members.shape[1]:
            jump_anchors(rng, density, path.ridges, point)
            height = log_posterior(density, point, 0.0)[0]
            _whiten(path.metric, point)
        if not short:
            progress = chance * (1.0 - wasted / leapfrogs)
            path.settings[0] = min(path.settings[0] * math.exp(gain * (progress - _ACCEPTANCE)), 1.0)
        for i in range(entries):
            out[draw, i] = point[VALUES, i]
        for i in range(size):
            out[draw, entries + i] = point[POSITION, i]
        for i in range(density.members.shape[1]):
            out[draw, entries + size + i] = density.shrunk_state[INCLUSION, i]
