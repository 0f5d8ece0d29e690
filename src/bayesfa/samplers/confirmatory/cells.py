"""The step that completes each group's rows, after which the Hamiltonian step sees complete data.

An ordinal variable's intercept is free here, although only its distance from the thresholds means anything. That
lets one Hamiltonian step move all the variables' locations together (parameter expansion; Liu and Wu 1999).
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from bayesfa.arrays import Bools, Floats
from bayesfa.kernels.jit import entry
from bayesfa.kernels.lanes import aligned_zeros
from bayesfa.kernels.linalg import fill, row_dot
from bayesfa.samplers.confirmatory.density import Density, write_row_model
from bayesfa.samplers.confirmatory.working import WorkingData
from bayesfa.samplers.latent.cells import draw_cells
from bayesfa.samplers.latent.thresholds import draw_shared_thresholds, draw_thresholds
from bayesfa.samplers.latent.tiles import THRESHOLD_VARIANCE, Latent, Tiles, start_latent


class Completer:
    """One chain's latent values and thresholds, and the cross-products of its completed rows."""

    def __init__(
        self, data: WorkingData, tiles: dict[int, Tiles], rank: int, shares_thresholds: bool, rng: Generator
    ) -> None:
        self.complete, self.products, self.latents = data.complete, data.rough.copy(), dict[int, Latent]()
        terms, variables = len(data.units.spread), len(data.units.scale)
        for group, rest in data.rests.items():
            # The intercept is the first term, and its prior is the Hamiltonian step's concern.
            self.latents[group] = start_latent(
                rest, tiles[group]._replace(constant=np.eye(terms)[0]), rank, rng
            )
            self.latents[group].mean_variance[:] = np.inf
        self._designs = (data.rough - data.complete)[:, :terms, :terms].copy()
        self._cross, self._scatter = np.zeros((variables, terms)), aligned_zeros(variables, variables)
        self._shares_thresholds = shares_thresholds
        self._unused = (
            []
            if shares_thresholds
            else [own for latent in self.latents.values() for own in _unused_ends(latent)]
        )
        self._has_levels = any(rest.rest.levels.max() > 2 for rest in data.rests.values())

    @property
    def thresholds(self) -> Floats:
        """(group, cut). If there are any, every group has latent cells."""
        return np.concatenate([latent.thresholds for latent in self.latents.values()]).reshape(
            len(self.complete), -1
        )

    def follow(self, density: Density, point: Floats) -> None:
        """Take the model of a row from a point."""
        for group, latent in self.latents.items():
            _follow(density, group, point, latent)

    def step(self, rng: Generator, relax: float) -> None:
        """Draw the thresholds and then the cells, and update `products`."""
        if self._shares_thresholds and self._has_levels:
            draw_shared_thresholds(rng, list(self.latents.values()))
        for group, latent in self.latents.items():
            own, products = not self._shares_thresholds, self.products[group]
            _complete(rng, latent, own, relax, self._designs[group], self._cross, self._scatter, products)
            products += self.complete[group]
        for latent, j, side, cells in self._unused:
            _draw_outer_cuts(rng, latent, j, side, cells)


def _unused_ends(latent: Latent) -> Iterator[tuple[Latent, int, float, Bools]]:
    """Yield each variable and side (1 for the top) whose last level is empty, with its outermost cells."""
    tiles = latent.tiles
    for j in np.flatnonzero(tiles.counts.any(axis=1)).tolist():
        used, top = np.flatnonzero(tiles.counts[j]), tiles.first_cut[j + 1] - tiles.first_cut[j]
        for side, level, end in ((-1.0, used[0], 0), (1.0, used[-1], top)):
            if level != end:
                yield latent, j, side, tiles.codes[:, j] == level


def _draw_outer_cuts(rng: Generator, latent: Latent, j: int, side: float, cells: Bools) -> None:
    """Thresholds beyond all the values are a sorted sample from their prior, truncated there.

    Moves that carry the values along would take them through that wide range only slowly.
    """
    level, first, last = int(latent.tiles.codes[:, j][cells][0]), *latent.tiles.first_cut[j : j + 2]
    cuts = latent.thresholds[first + level : last] if side > 0 else latent.thresholds[first : first + level]
    sd = math.sqrt(THRESHOLD_VARIANCE)
    beyond = ndtr(-float(np.max(side * latent.values[:, j][cells])) / sd)
    cuts[:] = np.sort(-side * sd * ndtri(beyond * (1.0 - rng.random(len(cuts)))))


@entry
def _follow(density: Density, group: int, point: Floats, latent: Latent) -> None:
    write_row_model(density, group, point, latent.means, latent.precision, latent.root)


@entry
def _complete(
    rng: Generator,
    latent: Latent,
    own_thresholds: bool,
    relax: float,
    design: Floats,
    cross: Floats,
    scatter: Floats,
    out: Floats,
) -> None:
    """Redraw a group's cells, and write its rows' cross-products, from those of their residuals."""
    if own_thresholds:
        draw_thresholds(rng, latent)
    fill(cross, 0.0)
    fill(scatter, 0.0)
    draw_cells(rng, latent, relax, cross, scatter, scatter, len(scatter))
    means, q = latent.means, len(design)
    for t in range(q):
        for u in range(q):
            out[t, u] = design[t, u]
        for j in range(len(means)):
            out[q + j, t] = out[t, q + j] = cross[j, t] + row_dot(means, j, design, t)
    for j in range(len(means)):
        for i in range(j + 1):
            product = scatter[j, i]
            for t in range(q):
                product += means[j, t] * out[t, q + i] + cross[j, t] * means[i, t]
            out[q + j, q + i] = out[q + i, q + j] = product
