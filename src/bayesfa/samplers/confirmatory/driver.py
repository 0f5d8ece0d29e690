"""Several chains of a confirmatory model, run for as long as they need."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Bools, Floats
from bayesfa.kernels.threads import Runner, Tick
from bayesfa.model.confirmatory.spec import ConfirmatorySpec
from bayesfa.samplers.confirmatory.cells import Completer
from bayesfa.samplers.confirmatory.density import POSITION, copy_density, set_products
from bayesfa.samplers.confirmatory.hamiltonian import advance
from bayesfa.samplers.confirmatory.target import Target
from bayesfa.samplers.confirmatory.tuning import Tuning, draw_width, first_tuning, scatter_starts, tune
from bayesfa.samplers.confirmatory.working import WorkingData
from bayesfa.samplers.draws import Run
from bayesfa.samplers.latent.tiles import lay_out
from bayesfa.samplers.method import Schedule

_FIRST_DRAWS, _MOST_DRAWS = 550, 2000  # a chain; a longer run is thinned
_SETTLING, _SETTLING_WITH_CELLS = 20, 60
_BLOCK = 250
_MOST_SECONDS = 40.0  # nominal, for one chain since its warm-up
_ALLOWED_STEPS, _MOST_STEPS = 2500, 60_000  # however dear, and however cheap
_DISCORD = 4.0  # a shortfall at which tuning again is better than going on
_OVERRELAXED = 1.55  # times a quarter turn, which carries a parameter past its conditional mean


@dataclass(frozen=True, eq=False)
class EntryDraws:
    """Arrays in working units whose first axes are (chain, draw), and the completed rows' mean cross-products."""

    values: Floats  # (entry,)
    positions: Floats  # (coordinate,)
    inclusion: Floats  # (member,): of the cross-loadings, and then of the differences between groups
    thresholds: Floats  # (group, cut)
    products: Floats
    component: None = None


@dataclass(eq=False)
class Chain:
    rng: Generator
    point: Floats
    completer: Completer | None


class HamiltonianSampler:
    """Adds to its draws until they are enough. If it has to tune again, all draws so far become warm-up."""

    def __init__(
        self, spec: ConfirmatorySpec, data: WorkingData, schedule: Schedule, runner: Runner, rng: Generator
    ) -> None:
        table = spec.table
        self.target = target = Target(
            table, data.units, data.rough, spec.cross_loadings, spec.differences, final=not data.rests
        )
        self._schedule, self._runner, self._rng, self._latent = schedule, runner, rng, bool(data.rests)
        mode = target.mode()
        root = target.information(mode[None]).inverse_root()
        tiles = {group: lay_out(rest) for group, rest in data.rests.items()}
        rank = len(table.factors) + len(target.density.linked)
        self.chains = [
            Chain(own, point, Completer(data, tiles, rank, table.shares_thresholds, own) if tiles else None)
            for own, point in zip(
                rng.spawn(schedule.chains),
                scatter_starts(target, mode, root, schedule.chains, rng),
                strict=True,
            )
        ]
        self.run, self._rounds = Run(thin=schedule.thin or 1), 0
        self._kept: Floats | None = None
        self._products, self._steps = np.zeros_like(data.rough), 0
        self._cuts = int(np.maximum(table.levels - 1, 0).sum())
        self._tuning = first_tuning(root)
        if self._latent:  # the rough values understate the correlations, so the cells go first
            self._settle(_SETTLING_WITH_CELLS, gain=0.1)
            self._tune(np.array([chain.point[POSITION, : len(mode)] for chain in self.chains]))
        else:
            self._tuning, steps = tune(target, [chain.point for chain in self.chains], root, rng)
            self.run = replace(self.run, warmup=steps)
        usual = _SETTLING_WITH_CELLS if self._latent else _SETTLING
        self._settle(usual if schedule.warmup is None else schedule.warmup)
        self._more = schedule.affordable(_FIRST_DRAWS, 2 * draw_width(target.density))
        self._cells = sum(rest.rough_values.size for rest in data.rests.values())

    def draw(self) -> EntryDraws:
        """Sample as planned, and return all the draws since warm-up."""
        stage = "Sampling" + " for longer" * (self._rounds > 0)
        rows, products = self._advance(self._more, self.run.thin, 0.0, stage)
        rows = self._kept = rows if self._kept is None else np.concatenate([self._kept, rows], axis=1)
        steps = self._more * self.run.thin
        self._products, self._steps, self._rounds = (
            self._products + steps * products,
            self._steps + steps,
            self._rounds + 1,
        )
        ends = np.cumsum([len(self.target.table.kind), self.target.coordinates.size])
        values, positions, inclusion, cuts = np.split(rows, [*ends, draw_width(self.target.density)], axis=2)
        cuts = cuts.reshape(*rows.shape[:2], self.target.table.n_groups, self._cuts)
        return EntryDraws(values, positions, inclusion, cuts, self._products / self._steps)

    def extend(self, shortfall: float, apart: Bools | None) -> bool:
        """Plan for draws about `shortfall` times as informative as the present ones, or return False to give up."""
        longest = int(np.clip(_MOST_SECONDS / self._cost, _ALLOWED_STEPS, _MOST_STEPS))
        if self._schedule.draws is not None or self._kept is None or 1.1 * self._steps > longest:
            return False
        wanted = min(int(np.clip(1.15 * shortfall, 1.4, 4.0) * self._steps), longest)
        if shortfall > _DISCORD and self._rounds <= 2 and not self._latent:
            first = len(self.target.table.kind)
            self.run = replace(self.run, warmup=self.run.warmup + self._steps)
            self._tune(np.concatenate(self._kept[:, :, first : first + self.target.coordinates.size]))
            self._kept, self._products, self._steps = None, 0.0 * self._products, 0
        most, thin = (
            self._schedule.affordable(_MOST_DRAWS, 2 * draw_width(self.target.density)),
            self.run.thin,
        )
        while self._schedule.thin is None and wanted > thin * most:
            thin *= 3  # odd, as overrelaxed steps alternate
            self._kept = None if self._kept is None else self._kept[:, (self._kept.shape[1] - 1) % 3 :: 3]
        self.run = replace(self.run, thin=thin)
        self._more = math.ceil((wanted - self._steps) / thin)
        return True

    @property
    def _cost(self) -> float:
        """The nominal seconds of one step."""
        table, tuning = self.target.table, self._tuning
        gradient = table.n_groups * (1500 + 0.6 * table.n_nodes**2 * len(table.factors)) + 0.6 * len(
            tuning.metric.weights
        )
        return 1e-9 * (
            gradient * tuning.duration / tuning.step + 10 * self._cells + 3e4 * self._latent * table.n_groups
        )

    def _tune(self, positions: Floats) -> None:
        """Tune from the information at some positions. With latent cells that is on one chain's completed rows."""
        points, first = [chain.point for chain in self.chains], self.chains[0]
        if first.completer is not None:
            self.target.replace_products(first.completer.products.copy())
            points = [first.point.copy() for _ in points]
        root = self.target.information(positions).inverse_root()
        self._tuning, steps = tune(
            self.target, points, root, self._rng, positions if first.completer is None else None
        )
        self.run = replace(self.run, warmup=self.run.warmup + steps)
        if self.target.table.levels.any() and self._tuning.nearly_normal:
            self._tuning = replace(self._tuning, duration=_OVERRELAXED * 0.5 * math.pi)

    def _settle(self, steps: int, gain: float = 0.0) -> None:
        if steps:
            self._advance(1, steps, gain, "Warming up")
            self.run = replace(self.run, warmup=self.run.warmup + steps)

    def _advance(self, draws: int, thin: int, gain: float, stage: str) -> tuple[Floats, Floats]:
        work = partial(run_chain, self.target, self._tuning, draws, thin, gain)
        chains, rows, products = zip(
            *self._runner.map(work, self.chains, stage, len(self.chains) * draws * thin), strict=True
        )
        self.chains = list(chains)
        return np.stack(rows), np.mean(products, axis=0)


def run_chain(
    target: Target, tuning: Tuning, draws: int, thin: int, gain: float, chain: Chain, tick: Tick
) -> tuple[Chain, Floats, Floats]:
    """Return the chain, a row for each draw with any thresholds at its end, and the mean cross-products."""
    density, path, completer = copy_density(target.density), tuning.trajectory(target), chain.completer
    width = draw_width(density)
    if completer is None:
        rows, count = np.empty((draws, width)), max(_BLOCK // thin, 1)
        block = np.empty((count * thin, width))
        for own in np.split(rows, np.arange(count, draws, count)):
            advance(chain.rng, density, path, chain.point, gain, block[: len(own) * thin])
            own[:] = block[thin - 1 : len(own) * thin : thin]
            tick(len(own) * thin)
        return chain, rows, target.products
    rows, products = np.empty((draws, width + completer.thresholds.size)), np.zeros_like(completer.products)
    for draw in range(draws):
        for _ in range(thin):
            completer.follow(density, chain.point)
            completer.step(chain.rng, -1.0)
            set_products(density, completer.products)
            advance(chain.rng, density, path, chain.point, gain, rows[draw : draw + 1])
            tick(1)
        rows[draw, width:] = completer.thresholds.ravel()
        products += completer.products
    return chain, rows, products / draws
