"""The vector steps for latent cells, against SciPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesfa.data.cells import ABOVE, BELOW, EXACT, MISSING, Cells
from bayesfa.data.problem import prepare
from bayesfa.data.reduction import reduce_table
from bayesfa.data.table import Table
from bayesfa.kernels.gaussian import cdf, quantile
from bayesfa.kernels.singles import WIDTH, read, uniforms, write
from bayesfa.samplers.latent.completion import make_completion
from bayesfa.samplers.latent.tiles import current_values, lay_out
from bayesfa.samplers.saturated import _complete


@numba.njit
def evaluate(table, streams):
    for i in range(0, table.shape[1], WIDTH):
        write(table, (0, i), cdf(read(table, (0, i))))
        write(table, (1, i), quantile(read(table, (1, i))))
        write(table, (2, i), uniforms(streams))


def test_the_normal_functions_and_the_generator():
    x = np.linspace(-8.0, 5.0, 3200 * WIDTH).astype(np.float32).astype(float)
    p = special.ndtr(x).astype(np.float32).astype(float)
    table, streams = (
        np.array([x, p, x]),
        np.random.default_rng(0).integers(2**32, size=(4, WIDTH), dtype=np.uint32),
    )
    a, b, c, d = streams[:, 0].tolist()
    evaluate(table, streams)
    assert_allclose(table[0], special.ndtr(x), rtol=1e-5)
    assert_allclose(table[1], special.ndtri(p), atol=1e-5)
    assert stats.kstest(table[2], stats.uniform(-0.5).cdf).pvalue > 0.01
    assert np.abs(np.corrcoef(table[2].reshape(-1, WIDTH).T) - np.eye(WIDTH)).max() < 0.08
    for value in table[2, : 5 * WIDTH : WIDTH]:  # xoshiro128+, one word at a time
        assert value % 1.0 == pytest.approx((a + d) % 2**32 / 2**32, abs=1e-7)
        c, d = c ^ a, d ^ b
        a, b, c, d = a ^ d, b ^ c, c ^ (b << 9) % 2**32, (d << 11) % 2**32 | d >> 21


@pytest.mark.parametrize("relax", [0.0, -0.9])
@pytest.mark.parametrize(
    ("lower", "upper"),
    [(-np.inf, 1.0), (4.9, np.inf), (5.1, np.inf), (-np.inf, -40.0), (-0.3, 0.4), (-4.5, -4.4), (12.0, 12.5)],
)
def test_cells_have_their_truncated_normal_however_far_out(lower, upper, relax):
    rng, rows = np.random.default_rng(0), 4000
    values = np.c_[np.r_[0.0, 2.0, np.ones(rows)], rng.normal(size=rows + 2)]
    problem = prepare(reduce_table(Table(values, np.zeros((rows + 2, 0)), np.array([3, 0]))), "given")
    state = make_completion(problem, lay_out(problem), 0, True, rng)
    state.latent.thresholds[:] = np.clip([lower, upper], -1e3, 1e3)
    for _ in range(25):
        _complete(rng, state, relax)
    completed = current_values(state.latent)
    assert stats.kstest(completed[2:, 0], stats.truncnorm(lower, upper).cdf).pvalue > 0.001
    assert_allclose(np.tril(state.scatter), np.tril(completed.T @ completed), rtol=1e-6, atol=1e-3)


def test_every_kind_of_cell_is_an_interval():
    values = np.array([[0, 1.5, 2.0], [1, np.nan, 3.0], [2, 0.5, 4.0], [np.nan, 0.1, 5.0]])
    table = Table(
        values, np.ones((4, 1)), np.array([3, 0, 0]), np.int8([[0, 0, 0], [0, 0, 1], [0, -1, 0], [0, 0, 0]])
    )
    cells = Cells.from_table(table)
    assert cells.codes.T.tolist() == [
        [0, 1, 2, MISSING],
        [EXACT, MISSING, BELOW, EXACT],
        [EXACT, ABOVE, EXACT, EXACT],
    ]
    lower, upper = cells.bounds(np.array([-1.0, 0.7]))
    assert lower.T.tolist() == [[-np.inf, -1.0, 0.7, -np.inf], [1.5, -np.inf, -np.inf, 0.1], [2, 3, 4, 5]]
    assert upper.T.tolist() == [[-1.0, 0.7, np.inf, np.inf], [1.5, np.inf, 0.5, 0.1], [2, np.inf, 4, 5]]
    assert_allclose(cells.table().values, values)
    assert_allclose(cells.table().side, table.side)
