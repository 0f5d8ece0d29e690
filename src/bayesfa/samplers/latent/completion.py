"""A whole step for the latent cells: from a normal model of a row to the completed data about a new mean."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesfa.arrays import Floats
from bayesfa.data.problem import Problem
from bayesfa.kernels.jit import kernel
from bayesfa.kernels.lanes import LANES, aligned_zeros, load, store
from bayesfa.kernels.linalg import add_products, cholesky, copy, fill, inner_products, multiply
from bayesfa.samplers.latent.cells import draw_cells
from bayesfa.samplers.latent.tiles import Latent, Tiles, start_latent


class Completion(NamedTuple):
    """The latent cells, and the complete rows that go with them."""

    latent: Latent
    data: Floats  # (variable, row): a root of the complete rows
    basis: Floats  # (term, row): of that root and, unless there is a `scatter`, of the other rows too
    residuals: Floats  # of the root; this and the rest are work space
    cross: Floats  # (variable, term): the residuals' coordinates in the basis
    step: Floats  # (variable, term): a change to the means
    scatter: Floats  # (variable, variable), or empty if the rows are handed on one by one


def make_completion(problem: Problem, tiles: Tiles, rank: int, collapsed: bool, rng: Generator) -> Completion:
    """Return the state at the problem's rough values. The rows are `collapsed` to a root, or else written out."""
    basis = problem.basis if collapsed else np.hstack([problem.basis, problem.rest.design[tiles.order].T])
    cross, step = np.zeros((2, problem.variables, problem.rank))
    scatter = aligned_zeros(problem.variables * collapsed, problem.variables)
    latent, basis = start_latent(problem, tiles, rank, rng), np.ascontiguousarray(basis)
    return Completion(latent, problem.data, basis, np.zeros(problem.data.shape), cross, step, scatter)


@kernel
def draw_rows(rng: Generator, state: Completion, relax: float, out: Floats) -> None:
    """Redraw the cells, and sum `cross` and `scatter` over all rows; or, with no scatter, write the rows to `out`."""
    copy(state.data, state.residuals)
    multiply(state.latent.means, state.basis, state.residuals, -1.0, 1.0)
    inner_products(state.residuals, state.basis, state.cross, 0)
    fill(state.scatter, 0.0)
    add_products(
        state.residuals, state.residuals[: len(state.scatter)], state.scatter, np.intp(0), np.bool_(True)
    )
    if len(state.scatter) == 0:
        copy(state.residuals, out)
    draw_cells(rng, state.latent, relax, state.cross, state.scatter, out, state.data.shape[1])


@kernel
def move_means(state: Completion, out: Floats) -> None:
    """Add `step` to the means, and leave in `out` the rows about them, or a lower triangular root of their scatter."""
    means, cross, step, scatter = state.latent.means, state.cross, state.step, state.scatter
    for j in range(len(means)):
        for term in range(0, means.shape[1], LANES):
            store(means, (j, term), load(means, (j, term)) + load(step, (j, term)))
    if len(scatter) == 0:
        multiply(step, state.basis, out, -1.0, 1.0)
        return
    for j in range(len(means)):
        for other in range(j + 1):
            for term in range(means.shape[1]):
                scatter[j, other] += (
                    step[j, term] * (step[other, term] - cross[other, term])
                    - cross[j, term] * step[other, term]
                )
        scatter[j, j] *= 1.0 + 1e-11  # or rounding would blow up what follows a duplicated column
    cholesky(scatter)
    copy(scatter, out)
