"""The posterior as a density over an unconstrained vector, with the loadings in a triangular form."""

import numpy as np
from scipy.linalg import qr

from bayesfa.arrays import Floats, Ints
from bayesfa.data.problem import Problem
from bayesfa.dialect import setting
from bayesfa.model.priors import Normal, OrderedDiagonal
from bayesfa.model.rotation import triangular_turn
from bayesfa.model.spec import ModelSpec
from bayesfa.samplers.draws import Draws, storage_type
from bayesfa.samplers.gradient.density import Density, VectorLayout, evaluate
from bayesfa.samplers.gradient.likelihood import make_parameters, make_rows
from bayesfa.samplers.latent.tiles import MEAN_VARIANCE
from bayesfa.samplers.starts import Point


def check_supported(name: str, spec: ModelSpec, problem: Problem | None) -> None:
    """Raise a ValueError if the density doesn't cover this model or these data."""
    if not isinstance(spec.loading_prior, Normal | OrderedDiagonal):
        raise ValueError(
            f"{setting('method', name)} can't fit the {spec.loading_prior.name!r} prior. "
            f"Use {setting('method', 'gibbs')}, or {setting('prior', 'normal')} or 'ordered-diagonal'."
        )
    if spec.correlated:
        raise ValueError(
            f"{setting('method', name)} can't sample factor correlations. "
            f"Use {setting('method', 'gibbs')}, or an oblique rotation."
        )
    if problem is None:
        return
    if spec.n_factors > problem.variables:
        raise ValueError(
            f"Only {problem.variables} variables vary: too few for {setting('method', name)} to identify "
            f"{spec.n_factors} factors. Ask for fewer."
        )
    if problem.rest.levels.any():
        raise ValueError(
            f"{setting('method', name)} can't model ordinal columns, or a binary outcome. "
            f"Use {setting('method', 'gibbs')}, or {setting('ordinal', None)} to treat such columns as continuous."
        )
    if problem.rest.censored.any():
        raise ValueError(
            f"{setting('method', name)} can't model values beyond a detection limit. Use {setting('method', 'gibbs')}."
        )


class Unconstrained:
    """Converts between the vector and the parameters, and evaluates the density.

    Unless the model is triangular itself, the variables on the diagonal are those that best pin down the
    factors of `near`. A diagonal entry that has no Jacobian is left free to change sign, since flipping its
    column changes nothing: zero is then no wall for a variable that hardly loads.
    """

    def __init__(self, problem: Problem, spec: ModelSpec, near: Point) -> None:
        self.problem, self.spec = problem, spec
        self.rank, self.rows = problem.rank, len(problem.rest)
        self._root = _contiguous(problem.data.T), _contiguous(problem.basis.T)
        self._rest = _contiguous(problem.rest.values), _contiguous(problem.rest.design)
        self._total = problem.rows
        self._observed = self._total - problem.rest.missing.sum(axis=0)
        self.layout = self._lay_out(near)
        self._first_mean = (
            len(self.layout.cells) + len(self.layout.noise_rate) + (self.layout.level_floor > 0)
        )
        self.size = self._first_mean + problem.variables * self.rank

    def _lay_out(self, near: Point) -> VectorLayout:
        problem, spec, size = self.problem, self.spec, self.spec.n_factors
        assert isinstance(spec.loading_prior, Normal | OrderedDiagonal)
        ordered = isinstance(spec.loading_prior, OrderedDiagonal)
        rotated, anchors = not (spec.pattern.triangular or ordered), np.arange(size)
        if rotated and size:
            signal = near.loadings.T * np.sqrt(self._observed / near.noise)
            anchors = qr(signal, mode="r", pivoting=True)[1][:size]
        below = np.ones((problem.variables, size), dtype=np.bool_)
        below[anchors] = np.tri(size, k=-1, dtype=np.bool_)
        cells = np.vstack([np.column_stack([anchors, np.arange(size)]), np.argwhere(below)])
        logged = size if ordered else max(size - 1, 0) * rotated

        free = problem.variables - (spec.outcome is not None)
        sampled, places = np.arange(free), np.full(problem.variables, -1, dtype=np.intp)
        places[:free] = len(cells) + (0 if spec.noise.pooled else sampled)
        if spec.noise.pooled:
            sampled = sampled[-1:]
        shape, rate, pull, floor = spec.noise.density(problem)
        return VectorLayout(
            cells=np.ascontiguousarray(cells, dtype=np.intp),
            logged=logged,
            ordered=ordered,
            rotated=rotated,
            scale=float(spec.loading_prior.scale or 0.0),
            noise_places=places,
            fixed_noise=1.0 if spec.outcome is None else spec.outcome.variances[0],
            noise_shape=shape,
            noise_rate=rate[sampled],
            noise_pull=pull[sampled],
            level_floor=float(floor),
            mean_precision=1.0 / (MEAN_VARIANCE * self._total * problem.variance),
        )

    def density(self, batch: int) -> Density:
        """Return a density with work space of its own, sized for batches of this many rows."""
        size, collapsed = self.spec.n_factors, len(self._root[0])
        root = make_rows(*self._root, True, size, collapsed)
        rest = make_rows(*self._rest, bool(self._observed.min() == self._total), size, batch)
        at = make_parameters(self.problem.variables, size, self.rank)
        return Density(self.layout, at, root, np.arange(collapsed), float(self._total - self.rows), rest)

    def cost(self, batch: int) -> float:
        """Return an evaluation's nominal seconds. Run lengths follow this, so that a seed fixes the draws."""
        variables, size = self.problem.variables, self.spec.n_factors
        cell = 1.5 + 0.25 * (size + self.rank)
        row = variables * (cell + 0.1 * size**2) + 0.1 * size**3
        return 1e-9 * (500 + variables * (30 + 3 * size**2 + cell * len(self._root[0])) + batch * row)

    def pack(self, point: Point) -> Floats:
        """Return the vector of a point, turned into the triangular form, with the means at their rough values."""
        layout, size = self.layout, self.spec.n_factors
        loadings = (point.loadings @ triangular_turn(point.loadings[layout.cells[:size, 0]]))[
            tuple(layout.cells.T)
        ]
        diagonal = loadings[: layout.logged]
        steps = np.diff(diagonal, prepend=0.0) if layout.ordered else diagonal
        vector, free = np.zeros(self.size), layout.noise_places >= 0
        vector[: len(loadings)] = loadings
        vector[: layout.logged] = np.log(np.maximum(steps, 1e-6 * diagonal))
        vector[layout.noise_places[free]] = np.log(point.noise[free])
        if layout.level_floor:
            noise = np.exp(vector[len(loadings) : self._first_mean - 1])
            level = (1.0 + len(noise) * layout.noise_shape) / (1.0 + np.sum(layout.noise_rate / noise))
            vector[self._first_mean - 1] = np.log(level)
        return vector

    def unpack(self, vectors: Floats) -> Draws:
        """Return the parameters, with a positive diagonal, for vectors along the last axis."""
        layout, size, lead = self.layout, self.spec.n_factors, vectors.shape[:-1]
        free = vectors[..., : len(layout.cells)].copy()
        steps = np.exp(free[..., : layout.logged])
        free[..., : layout.logged] = steps.cumsum(axis=-1) if layout.ordered else steps
        loadings = np.zeros((*lead, self.problem.variables, size), storage_type(free.size))
        loadings[..., layout.cells[:, 0], layout.cells[:, 1]] = free
        loadings *= np.copysign(1.0, free[..., None, :size])
        noise = np.where(
            layout.noise_places < 0, layout.fixed_noise, np.exp(vectors[..., layout.noise_places])
        )
        means = vectors[..., self._first_mean :].reshape(*noise.shape, self.rank)
        return Draws(loadings, noise, means=means.copy() if self.problem.latent else None)

    def widths(self, vector: Floats) -> Floats:
        """Return each entry's posterior standard deviation were the scores known: a rough lower bound."""
        layout, noise = self.layout, self.unpack(vector).noise
        free, result = layout.noise_places >= 0, np.ones(self.size)
        information = self._observed / noise + (
            0.0 if layout.ordered or not layout.scale else layout.scale**-2
        )
        result[: len(layout.cells)] = information[layout.cells[:, 0]] ** -0.5
        result[: layout.logged] /= np.hypot(np.exp(vector[: layout.logged]), 2.0 * result[: layout.logged])
        counts = np.bincount(layout.noise_places[free], self._observed[free])[len(layout.cells) :]
        result[len(layout.cells) :][: len(counts)] = np.sqrt(2.0 / (counts + 2.0))
        if layout.level_floor:
            result[self._first_mean - 1] = (1.0 + len(counts) * layout.noise_shape) ** -0.5
        result[self._first_mean :] = np.repeat(np.sqrt(noise * self._total / self._observed), self.rank)
        return result


class Evaluator:
    """Evaluates a target's density on batches of one size. It serves one thread."""

    def __init__(self, target: Unconstrained, batch: int | None = None) -> None:
        self._density = target.density(batch or target.rows)
        self._all = np.arange(target.rows)[None]

    def __call__(self, points: Floats, batches: Ints | None = None) -> tuple[Floats, Floats]:
        """Return log densities and gradients. The points take the batches in turn; None is every row."""
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        evaluate(self._density, points, self._all if batches is None else batches, values, gradients)
        return values, gradients


def _contiguous(array: Floats) -> Floats:
    return np.require(array, np.float64, ["C", "W"])
