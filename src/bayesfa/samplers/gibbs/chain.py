"""One Markov chain."""

import numpy as np
from numpy.random import Generator

from bayesfa.data.problem import Problem
from bayesfa.kernels.lanes import LANES, aligned_zeros
from bayesfa.kernels.moves import PINNED, Factors
from bayesfa.kernels.threads import Tick
from bayesfa.model.spec import Draws, Model, storage_type
from bayesfa.samplers.gibbs.cells import Groups, can_collapse, start_latent
from bayesfa.samplers.gibbs.marginal import Marginal
from bayesfa.samplers.gibbs.noise import start_noise
from bayesfa.samplers.gibbs.scores import start_rows
from bayesfa.samplers.gibbs.sweep import State, advance
from bayesfa.samplers.starts import Point

_BATCH_COST = 0.05  # nominal seconds between looks at the progress bar and at Ctrl-C
_BATCH_VALUES = 2**20
_PLAIN_SWEEPS = 20
_MOST_MARGINALS = 4.0  # in a small sweep, on average; they then cost as much as the rest of it
_CACHED = 150_000  # loadings; sweeps slow down as these outgrow the cache
_SLOW = 0.25  # an autocorrelation of plain sweeps
_WEAK = 0.4  # the share of a factor's variance that a row leaves unknown
_MOST_EXTRA = 16
_POWER_STEPS = 4
_TRACKED = 7  # always, so that the sweep compiles once


def sweep_cost(problem: Problem, size: int) -> float:
    """Return a sweep's nominal seconds. Run lengths follow this, not a clock, so that a seed fixes the draws."""
    rest, seconds = problem.rest, _complete_cost(problem.variables, problem.data.shape[1], size)
    return seconds + 1e-9 * len(rest) * (4 * problem.variables + 20 * int(np.count_nonzero(rest.levels)))


def _complete_cost(variables: int, rows: int, size: int) -> float:
    nanoseconds = (
        1500 + (0.1 * variables + 8) * (rows + 2 * size) * size + variables * (60 + size * (12 + size))
    )
    return 1e-9 * nanoseconds * (1.0 + min(variables * size / _CACHED, 0.5))


class Chain:
    """A chain's state, and the means to advance it and to read it."""

    def __init__(
        self, problem: Problem, model: Model, start: Point, rng: Generator, groups: Groups | None
    ) -> None:
        size, variables = model.n_factors, problem.variables
        self.problem, self.model, self.rng = problem, model, rng
        self.cost = sweep_cost(problem, size)
        self.relax = -0.8  # how far past its conditional mean each nearly normal block is thrown
        self.effort, self.thin = 0.3, 3  # what `tune` plans for
        rows, given = start_rows(problem, size)
        self.latent = None if groups is None else start_latent(problem, groups, rows.data, size)
        rows.squares[:] = np.einsum("ij,ij->i", rows.data, rows.data)
        loadings, precision, cross = aligned_zeros(3, size, variables)
        gram, factor_precision, pending = np.zeros((3, size, size))
        loadings[:], factor_precision[:] = start.loadings.T, np.linalg.inv(start.correlations)
        # Where the data dominate a sweep's cost, more moves come almost free. Tall data have less need of them.
        explicit = rows.data.shape[1]
        rounds = int(np.clip(explicit // (96 if rows.silent > explicit else 24), 1, max(size // 2, 1)))
        constraints = float(problem.freedom), model.triangular, rounds
        factors = Factors(loadings, precision, cross, gram, factor_precision, pending, *constraints)
        self.prior = model.prior.start(factors, model.correlated)
        if model.triangular:
            zeros = np.tril_indices(size, -1)
            loadings[zeros], precision[zeros] = 0.0, PINNED
        marginal = Marginal(np.zeros(variables), np.zeros((3, size)), np.zeros((3, size)), np.zeros((3, 3)))
        noise, lanes = start_noise(problem, model, start.noise), aligned_zeros(size + 1, size, LANES)
        self.state = State(factors, noise, rows, given, marginal, np.zeros(1), np.zeros(variables), lanes)
        self._tracked = {"loadings": loadings, "noise": noise.precision, "factor_precision": factor_precision}
        self._tracked["log_likelihood"] = self.state.log_likelihood
        if model.prior.sparse:
            self._tracked["included"] = self.prior.included
        if self.latent is not None:
            self._tracked |= {"coordinates": self.latent.coordinates, "thresholds": self.latent.thresholds}

    def run(self, draws: int, thin: int = 1, relax: float | None = None) -> Draws:
        """Return more draws, as arrays with the draw first."""
        views = [array.reshape(-1) for array in self._tracked.values()]
        ends = np.cumsum([view.size for view in views])
        out, padding = np.empty((draws, ends[-1])), [np.zeros(0)] * (_TRACKED - len(views))
        relax = self.relax if relax is None else relax
        advance(self.rng, self.state, self.prior, self.latent, relax, thin, (*views, *padding), out)
        if not np.isfinite(out[-1]).all():
            raise ValueError(
                "The sampler overflowed. The priors are probably far from the data's scale; try scale=True."
            )
        result = {
            name: out[:, end - array.size : end].reshape(draws, *array.shape)
            for (name, array), end in zip(self._tracked.items(), ends, strict=True)
        }
        result["noise"], result["log_likelihood"] = 1.0 / result["noise"], result["log_likelihood"][:, 0]
        factor_precision = result.pop("factor_precision")
        if self.model.correlated:
            result["correlations"] = np.linalg.inv(factor_precision)
        elif self.model.prior.moves_factor_covariance:
            result["loadings"] = np.linalg.inv(np.linalg.cholesky(factor_precision)) @ result["loadings"]
        for name in {"loadings", "included"} & set(result):
            result[name] = result[name].swapaxes(1, 2)
        return result

    def allocate(self, chains: int, draws: int) -> Draws:
        """Return empty arrays for the draws of chains like this one."""
        shape = (self.problem.variables, self.model.n_factors)
        shapes = {"loadings": shape, "noise": shape[:1], "log_likelihood": ()}
        if self.model.prior.sparse:
            shapes["included"] = shape
        if self.model.correlated:
            shapes["correlations"] = shape[1:] * 2
        if self.latent is not None:
            shapes |= {
                "coordinates": self.latent.coordinates.shape,
                "thresholds": self.latent.thresholds.shape,
            }
        types = {"loadings": storage_type(chains * draws * shape[0] * shape[1]), "included": np.bool_}
        return {name: np.empty((chains, draws, *own), types.get(name, float)) for name, own in shapes.items()}

    def skip(self, sweeps: int, tick: Tick, relax: float | None = None) -> None:
        """Advance without keeping anything."""
        batch = max(int(_BATCH_COST / self.cost), 1)
        for first in range(0, sweeps, batch):
            self.run(1, min(batch, sweeps - first), relax)
            tick(min(batch, sweeps - first))

    def record(self, out: Draws, thin: int, tick: Tick) -> None:
        """Fill one chain's part of the arrays from `allocate`."""
        draws, width = len(out["noise"]), sum(array.size for array in self._tracked.values())
        batch = max(min(int(_BATCH_COST / (self.cost * thin)), _BATCH_VALUES // width), 1)
        at_once = thin if thin * self.cost < _BATCH_COST else 1
        for first in range(0, draws, batch):
            count = min(batch, draws - first)
            self.skip(thin - at_once, tick)
            for name, values in self.run(count, at_once).items():
                out[name][first : first + count] = values
            tick(count * at_once)

    def warm_up(self, sweeps: int, tick: Tick) -> None:
        """Settle with plain draws, which forget a poor start fastest, and then tune the steps."""
        plain = min(sweeps // 3, _PLAIN_SWEEPS)
        self.skip(plain, tick, relax=0.0)
        for share in ((sweeps - plain) // 2, (sweeps - plain + 1) // 2):
            self.tune()
            self.skip(share, tick)

    def log_mass(self, log_likelihood: float) -> float:
        """Return the rough log mass of the chain's present mode, given its mean log likelihood there."""
        factors, result = self.state.factors, log_likelihood
        gram = factors.freedom * np.linalg.inv(factors.factor_precision)
        widths = np.sqrt(self.state.noise.precision / factors.precision).T
        for first in range(0, len(widths), 1024):
            block = widths[first : first + 1024]
            narrowing = np.eye(len(gram)) + block[:, :, None] * gram * block[:, None, :]
            result -= 0.5 * np.linalg.slogdet(narrowing)[1].sum()
        return result + self.model.prior.log_weight(self.prior, factors)

    def point(self) -> Point:
        """Take one more sweep, and return where it leads."""
        draw = self.run(1)
        correlations = draw["correlations"][0] if self.model.correlated else np.eye(self.model.n_factors)
        return Point(draw["loadings"][0], draw["noise"][0], correlations)

    def tune(self) -> None:
        """Suit the steps to how tightly loadings and scores hold one another at the present point."""
        factors, noise = self.state.factors, self.state.noise
        weighted = factors.loadings * noise.precision
        covariance = np.linalg.inv(factors.factor_precision + weighted @ factors.loadings.T)
        leverage = np.clip(np.sum(weighted * (covariance @ factors.loadings), axis=0), 0.0, 1.0)
        if len(covariance) and not noise.pooled:
            # Marginal updates go to variables that determine their own scores, and a few to any that might.
            need = leverage**3 + 0.1 / len(leverage)
            attention = noise.free * np.minimum(self.effort * need, 1.0)
            affordable = max(_MOST_MARGINALS, len(attention) / 25)
            self.state.marginal.attention[:] = attention / max(attention.sum() / affordable, 1.0)
        # Overrelaxing speeds up slow quantities, but leaves the squares of quick ones correlated. So it is mild
        # where nothing is slow, and stronger the more sweeps lie between kept draws.
        unsure = np.linalg.eigvals(covariance @ factors.factor_precision).real.max(initial=0.0)
        slow = self.problem.latent or max(leverage.max(), unsure) > _SLOW or unsure * self._rival() > _SLOW
        # After an even number of them, the draws themselves are correlated too.
        self.relax = -min(((0.7 if self.thin % 2 else 0.2) if slow else 0.1) ** (1.0 / self.thin), 0.95)
        if self.latent is not None and can_collapse(self.problem, len(covariance)):
            # Weak factors and sparse axes mix more slowly than the cells do, so they get sweeps of their own.
            variables, wanted = self.problem.variables, unsure > _WEAK or self.model.prior.sparse
            cost = _complete_cost(variables, variables, len(covariance)) + 1e-10 * variables**3
            self.latent.extra_sweeps[0] = wanted * min(int(0.5 * self.cost / cost), _MOST_EXTRA)

    def _rival(self) -> float:
        """Return roughly the largest variance that the factors leave in any direction, in units of the noise.

        Sweeps are a power iteration, so the weakest factor settles at the ratio of this to its own variance.
        """
        factors, data = self.state.factors, self.state.rows.data
        weights = np.sqrt(self.state.noise.precision)
        taken = np.linalg.qr((factors.loadings * weights).T).Q
        direction = self.rng.standard_normal(len(weights))
        for _ in range(_POWER_STEPS):
            direction -= taken @ (direction @ taken)
            direction /= np.linalg.norm(direction) + 1e-300
            direction = weights * (data @ ((weights * direction) @ data))
        return float(np.linalg.norm(direction) / factors.freedom)
