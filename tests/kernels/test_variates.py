import numba
import numpy as np
import pytest
from scipy import stats

from bayesfa.kernels.pool import make_pool
from bayesfa.kernels.slicing import Stretch, stretch
from bayesfa.kernels.variates import bartlett, gamma, gamma_step, truncated_normal

COUNT = 100_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_follows(draws, cdf):
    assert stats.kstest(draws, cdf).pvalue > 1e-5


# These loops aren't saved to disk, so they can't outlive a change to a kernel.
@numba.njit
def fill_gamma(rng, shape, out):
    for i in range(len(out)):
        out[i] = gamma(rng, shape)


@numba.njit
def step_gamma(pool, shape, relax, values):
    for i in range(len(values)):
        values[i] = gamma_step(pool, values[i], shape, relax)


@numba.njit
def fill_truncated(rng, lower, upper, out):
    for i in range(len(out)):
        out[i] = truncated_normal(rng, lower, upper)


@numba.njit
def fill_bartlett(rng, pool, freedom, out, first):
    for i in range(len(out)):
        bartlett(rng, pool, freedom, out[i], first)


@numba.njit
def step_stretch(rng, power, square, inverse_square, lower, upper, values):
    for i, x in enumerate(values):
        target = Stretch(power, square * x * x, 0.0, 0.0, inverse_square / (x * x), lower / x, upper / x)
        values[i] = x * stretch(rng, target)


@pytest.mark.parametrize("shape", [0.05, 0.5, 1.0, 1.5, 2.0, 2.5, 40.0, 5e8])
def test_gamma(rng, shape):
    draws = np.empty(COUNT)
    fill_gamma(rng, shape, draws)
    assert_follows(draws, stats.gamma(shape).cdf)


@pytest.mark.parametrize("shape", [0.7, 2.0, 3.5, 500.0, 5e8])
@pytest.mark.parametrize("relax", [0.0, -0.8, -0.98])
def test_overrelaxed_gamma_keeps_its_distribution_and_crosses_the_centre(rng, shape, relax):
    start = rng.gamma(shape, size=COUNT)
    values = start.copy()
    step_gamma(make_pool(rng), shape, relax, values)
    expected = relax if shape >= 2.0 else 0.0
    assert np.corrcoef(np.cbrt(start), np.cbrt(values))[0, 1] == pytest.approx(
        expected, abs=0.02 + 0.4 / shape
    )
    for _ in range(5):
        step_gamma(make_pool(rng), shape, relax, values)
    assert_follows(values, stats.gamma(shape).cdf)


INTERVALS = [
    (-np.inf, np.inf), (-3.0, np.inf), (-0.3, 2.3), (-1.0, 1.2), (0.0, np.inf), (0.39, 2.0), (0.41, 2.0),
    (0.41, np.inf), (1.0, 1.9), (3.0, 3.5), (8.0, np.inf), (40.0, 40.01), (40.0, 40.05), (1e3, np.inf),
    (-1e-6, 2e-6), (6.0, 6.000001),
]  # fmt: skip


@pytest.mark.parametrize(("lower", "upper"), INTERVALS)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_truncated_normal(rng, lower, upper, sign):
    draws = np.empty(COUNT // 4)
    fill_truncated(rng, *sorted([sign * lower, sign * upper]), draws)
    draws *= sign
    assert lower <= draws.min() < draws.max() <= upper

    def share_below(x):
        return -np.expm1(stats.norm.logsf(x) - stats.norm.logsf(lower))

    assert_follows(draws, lambda x: share_below(x) / share_below(upper))


@pytest.mark.parametrize(("lower", "upper"), [(2.0, 2.0), (-2.0, -2.0), (1e30, np.inf)])
def test_truncated_normal_with_no_room_gives_the_bound(rng, lower, upper):
    draws = np.empty(5)
    fill_truncated(rng, lower, upper, draws)
    assert (draws == lower).all()


@pytest.mark.parametrize(("size", "freedom"), [(1, 1.0), (3, 3.0), (4, 6.5), (3, 1e6)])
def test_bartlett(rng, size, freedom):
    out = np.full((COUNT // 4, size, size + 2), 7.0)
    fill_bartlett(rng, make_pool(rng), freedom, out, 2)
    roots = out[:, :, 2:]
    assert (out[:, :, :2] == 7.0).all()
    assert not np.triu(roots, 1).any()
    draws = roots @ roots.mT
    for direction in (*np.eye(size), np.full(size, size**-0.5)):
        assert_follows(draws @ direction @ direction, stats.chi2(freedom).cdf)
        assert_follows(
            1.0 / (np.linalg.inv(draws) @ direction @ direction), stats.chi2(freedom - size + 1).cdf
        )


@pytest.mark.parametrize(
    ("power", "lower", "upper"), [(3.0, 0.0, np.inf), (-40.0, 0.0, np.inf), (0.0, 0.6, 1.1)]
)
def test_stretch_keeps_a_generalized_inverse_gaussian(rng, power, lower, upper):
    square, inverse_square = 2.0, 0.7
    law = stats.geninvgauss(
        power / 2, 2 * np.sqrt(square * inverse_square), scale=np.sqrt(inverse_square / square)
    )
    start, reference = (np.sqrt(law.rvs(COUNT, random_state=rng)) for _ in range(2))
    start, reference = (x[(lower < x) & (x < upper)] for x in (start, reference))
    values = start.copy()
    for _ in range(5):
        step_stretch(rng, power, square, inverse_square, lower, upper, values)
    assert_follows(values, reference)
    assert abs(np.corrcoef(start, values)[0, 1]) < 0.05
