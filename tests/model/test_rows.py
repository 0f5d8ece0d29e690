"""Results for single rows, against dense algebra, quadrature and brute-force simulation."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, special, stats

from bayesfa.data.table import Table
from bayesfa.model import rows
from bayesfa.model.parameters import Parameters
from bayesfa.model.rows.model import take_draws


def make(levels, factors, draws=3, terms=2, correlated=True, count=12, missing=0.3, seed=0):
    """Return random draws, and rows from them of which the first third are complete."""
    rng, levels = np.random.default_rng(seed), np.array(levels)
    variables = len(levels)
    correlations = np.eye(factors) + rng.uniform(0.1, 0.5, (draws, 1, 1)) * (1 - np.eye(factors))
    cuts = [np.linspace(-1.5, 1.5, n + 1)[1:-1] for n in levels if n]
    parameters = Parameters(
        0.7 * rng.normal(size=(variables, factors)) + 0.1 * rng.normal(size=(draws, variables, factors)),
        rng.uniform(0.4, 1.0, (draws, variables)),
        0.3 * rng.normal(size=(draws, terms, variables)),
        correlations if correlated else None,
        np.concatenate([[], *cuts]) + 0.1 * rng.normal(size=(draws, 1)),
    )
    design = rng.normal(size=(count, terms))
    design[:, :1] = 1.0
    values = rows.simulate(parameters, design, levels, rng)
    values[count // 3 :][rng.random((count - count // 3, variables)) < missing] = np.nan
    return parameters, Table(values, design, levels)


def mixed(**options):
    """Return rows with every kind of cell."""
    parameters, table = make([4, 0, 2, 0, 5, 0], 2, **options)
    values, side = table.values.copy(), np.zeros(table.values.shape, np.int8)
    side[values[:, 1] < 0.0, 1], side[values[:, 3] > 0.5, 3] = -1, 1
    values[side < 0], values[side > 0] = 0.0, 0.5
    return parameters, replace(table, values=values, side=side)


def repeat_draw(parameters, count):
    return take_draws(parameters, np.zeros(count, dtype=int))


def factor_covariance(parameters, draw):
    factors = parameters.loadings.shape[2]
    return np.eye(factors) if parameters.correlations is None else parameters.correlations[draw]


def dense(parameters, table, draw, row):
    """Return the log density of the seen cells, and the mean and covariance of (scores, cells) given them."""
    phi, loadings = factor_covariance(parameters, draw), parameters.loadings[draw]
    both = np.vstack([np.eye(len(phi)), loadings])
    joint = both @ phi @ both.T + np.diag(np.r_[np.zeros(len(phi)), parameters.noise[draw]])
    mean = np.r_[np.zeros(len(phi)), table.design[row] @ parameters.coefficients[draw]]
    values = np.r_[np.full(len(phi), np.nan), table.values[row]]
    seen = ~np.isnan(values)
    block, residual = joint[seen][:, seen], (values - mean)[seen]
    gain = np.linalg.solve(block, joint[seen]).T
    density = -0.5 * (np.linalg.slogdet(2 * np.pi * block)[1] + residual @ np.linalg.solve(block, residual))
    return density, mean + gain @ residual, joint - gain @ joint[seen]


def dense_all(parameters, table):
    results = [
        [dense(parameters, table, d, r) for r in range(len(table))] for d in range(len(parameters.noise))
    ]
    return [np.array([[each[part] for each in draw] for draw in results]) for part in range(3)]


def quadrature(parameters, table, row):
    """Return a grid of two scores under the first draw, its posterior weights, and the log evidence."""
    axis = np.linspace(-7, 7, 141)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    weights = stats.multivariate_normal(cov=factor_covariance(parameters, 0)).pdf(grid) * 0.01
    signal = grid @ parameters.loadings[0].T + table.design[row] @ parameters.coefficients[0]
    cuts = np.split(parameters.thresholds[0], np.cumsum(np.maximum(table.levels - 1, 0)))
    for j in np.flatnonzero(~np.isnan(table.values[row])):
        value, cell = table.values[row, j], stats.norm(signal[:, j], np.sqrt(parameters.noise[0, j]))
        if table.levels[j]:
            edges = np.r_[-np.inf, cuts[j], np.inf]
            weights *= cell.cdf(edges[int(value) + 1]) - cell.cdf(edges[int(value)])
        else:
            weights *= (cell.pdf, cell.sf, cell.cdf)[table.side[row, j]](value)
    return grid, weights / weights.sum(), np.log(weights.sum())


def assert_moments(sample, mean, covariance, slack=0.0):
    sd, error = np.sqrt(np.diag(covariance)), 4.5 / np.sqrt(len(sample))
    assert_allclose((sample.mean(axis=0) - mean) / sd, 0.0, atol=error + slack)
    assert_allclose((np.cov(sample.T) - covariance) / np.outer(sd, sd), 0.0, atol=1.5 * error + slack)


SHAPES = [
    {"factors": 3},
    {"factors": 3, "correlated": False, "draws": 11},
    {"factors": 0},
    {"factors": 2, "terms": 0},
    {"factors": 9, "draws": 1},
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_continuous_rows_match_dense_algebra(shape):
    parameters, table = make([0] * 6, **shape)
    table.values[-1] = np.nan
    table.values[-3] = table.values[-2] + 1.0  # one pattern, shared
    density, mean, covariance = dense_all(parameters, table)
    k, logged = shape["factors"], np.arange(6) % 2 == 0
    assert_allclose(rows.log_likelihood(parameters, table), density, atol=1e-11)
    assert_allclose(rows.log_predictive(parameters, table), np.log(np.exp(density).mean(axis=0)), atol=1e-11)
    assert_allclose(rows.score_means(parameters, table), mean[:, :, :k].mean(axis=0), atol=1e-11)
    assert_array_equal(rows.score_means(parameters, table)[-1], 0.0)

    centred = table.values[:4] - table.design[:4] @ parameters.coefficients
    assert_allclose(centred @ rows.score_weights(parameters), mean[:, :4, :k], atol=1e-11)

    cells, variances = mean[:, :, k:], np.diagonal(covariance, axis1=2, axis2=3)[:, :, k:]
    expected = np.where(logged, np.log(np.exp(cells + variances / 2).mean(axis=0)), cells.mean(axis=0))
    assert_allclose(rows.cell_means(parameters, table, logged), expected, atol=1e-11)
    assert_allclose(rows.cell_means(parameters, table, logged & False), cells.mean(axis=0), atol=1e-11)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_outcome_matches_dense_algebra(shape):
    parameters, table = make([0] * 6, **shape)
    hidden = replace(table, values=np.where(np.arange(6) < 5, table.values, np.nan))
    _, mean, covariance = dense_all(parameters, hidden)
    for given in (table, hidden):
        assert_allclose(rows.outcome_moments(parameters, given), (mean[..., -1], covariance[..., -1, -1]))
    coef, offset, variance = rows.regression(parameters)
    assert_allclose(coef @ table.values[:4, :-1].T + offset @ table.design[:4].T, mean[:, :4, -1])
    assert_allclose(variance, covariance[:, 0, -1, -1])


@pytest.mark.parametrize(("unit", "offset"), [(1.0, 0.0), (1e6, 1e9), (1e-6, 0.0), (1.0, 1e9)])
def test_tiny_noise_and_extreme_units(unit, offset):
    parameters, table = make([0] * 6, 3)
    parameters.noise[:, :2] = 1e-8
    density, mean, _ = dense_all(parameters, table)
    coefficients = unit * parameters.coefficients
    coefficients[:, 0] += offset
    scaled = replace(
        parameters,
        loadings=unit * parameters.loadings,
        noise=unit**2 * parameters.noise,
        coefficients=coefficients,
    )
    moved = replace(table, values=unit * table.values + offset)
    jacobian = np.log(unit) * (~np.isnan(table.values)).sum(axis=1)
    assert_allclose(rows.log_likelihood(scaled, moved) + jacobian, density, atol=1e-5, rtol=1e-6)
    assert_allclose(rows.score_means(scaled, moved), mean[:, :, :3].mean(axis=0), atol=1e-5)


def test_left_out_variable_is_ignored_and_imputed_at_its_mean():
    parameters, table = make([0] * 5, 2)
    density, mean, _ = dense_all(parameters, replace(table, values=table.values * [np.nan, 1, 1, 1, 1]))
    parameters.loadings[:, 0] = parameters.noise[:, 0] = 0.0
    parameters.coefficients[:, :, 0] = [7.0, 0.0]
    table.values[:, 0] = np.resize([np.nan, 100.0], len(table))
    assert_allclose(rows.log_likelihood(parameters, table), density, atol=1e-11)
    assert_allclose(rows.score_means(parameters, table), mean[:, :, :2].mean(axis=0), atol=1e-11)
    assert np.isfinite(rows.outcome_moments(parameters, table)).all()
    assert_allclose(rows.cell_means(parameters, table, np.ones(5, bool))[::2, 0], 7.0)
    assert_allclose(rows.cell_draws(parameters, table, np.random.default_rng(0))[:, ::2, 0], 7.0)


def test_interval_cells_match_quadrature():
    parameters, table = mixed(draws=1, count=24)
    evidence, scores = rows.log_likelihood(parameters, table)[0], rows.score_means(parameters, table)
    filled = rows.cell_means(parameters, table, np.zeros(6, bool))
    sample = rows.score_draws(repeat_draw(parameters, 8000), table, np.random.default_rng(1))
    assert np.isnan(table.values[:, 0]).any()
    for row in range(len(table)):
        grid, weights, expected = quadrature(parameters, table, row)
        assert evidence[row] == pytest.approx(expected, abs=0.01)
        assert_allclose(scores[row], weights @ grid, atol=0.005)
        assert_moments(sample[:, row], weights @ grid, np.cov(grid.T, aweights=weights, ddof=0), slack=0.01)
        if np.isnan(table.values[row, 0]):
            signal = grid @ parameters.loadings[0, 0] + table.design[row] @ parameters.coefficients[0, :, 0]
            above = stats.norm.sf(
                parameters.thresholds[0, :3], signal[:, None], parameters.noise[0, 0] ** 0.5
            )
            assert filled[row, 0] == pytest.approx(weights @ above.sum(axis=1), abs=0.02)


@pytest.mark.parametrize("noise", [0.5, 1e-8])
@pytest.mark.parametrize("width", [1e-3, 0.3, 5.0])
def test_one_interval_is_exact_far_into_the_tails(noise, width):
    lower = np.array([-1e3, -40.0, -8.0, -2.0, -0.1, 0.0, 0.7, 3.0, 9.0, 38.0, 300.0])
    loading = np.sqrt(1 - noise)
    parameters = Parameters(
        np.full((1, 1, 1), loading), np.array([[noise]]), -np.ones((1, 1, 1)), None, np.array([[0.0, width]])
    )
    for level, (a, b) in enumerate([(-np.inf, lower), (lower, lower + width), (lower + width, np.inf)]):
        table = Table(np.full((len(lower), 1), float(level)), lower[:, None], np.array([3]))
        near, far = np.where(a + b > 0, a, -b), np.where(a + b > 0, b, -a)
        mass = special.log_ndtr(-near) + np.log(-np.expm1(special.log_ndtr(-far) - special.log_ndtr(-near)))
        mean = np.exp(stats.norm.logpdf(a) - mass) - np.exp(stats.norm.logpdf(b) - mass)
        assert_allclose(rows.log_likelihood(parameters, table)[0], mass, rtol=1e-8, atol=1e-8)
        assert_allclose(rows.score_means(parameters, table)[:, 0], loading * mean, rtol=1e-7, atol=1e-8)


def test_contradictory_items_with_little_noise():
    noise = 1e-6
    parameters = Parameters(
        np.ones((1, 2, 1)), np.full((1, 2), noise), np.zeros((1, 0, 2)), None, np.array([[1.0, 0.0]])
    )
    table = Table(np.array([[1.0, 0.0]]), np.zeros((1, 0)), np.array([2, 2]))

    def log_joint(f):
        return stats.norm.logpdf(f) + special.log_ndtr(np.array([f - 1, -f]) / np.sqrt(noise)).sum()

    area = integrate.quad(lambda f: np.exp(log_joint(f) - log_joint(0.5)), 0.49, 0.51)[0]
    assert rows.log_likelihood(parameters, table)[0, 0] == pytest.approx(
        log_joint(0.5) + np.log(area), abs=0.01
    )
    assert rows.score_means(parameters, table)[0, 0] == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("noise", [1e-2, 1e-6, 1e-8])
def test_impossible_answers_converge_whatever_the_order_of_the_items(noise):
    parameters, table = make([2] * 12, 3, draws=1, terms=0, count=2000, correlated=False)
    parameters.noise[:] = noise
    table.values[:] = np.random.default_rng(0).integers(2, size=table.values.shape)
    backwards = replace(parameters, loadings=parameters.loadings[:, ::-1])
    expected = rows.log_likelihood(backwards, replace(table, values=table.values[:, ::-1]))
    assert (expected < 0.0).all()
    assert_allclose(rows.log_likelihood(parameters, table), expected, rtol=1e-5)


def test_without_factors_items_are_independent():
    parameters, table = make([2, 2], 0, terms=0, missing=0.0)
    sign = np.where(table.values == 0, 1, -1)
    expected = special.log_ndtr(sign * (parameters.thresholds / np.sqrt(parameters.noise))[:, None]).sum(
        axis=2
    )
    assert_allclose(rows.log_likelihood(parameters, table), expected)
    for kind in ("posterior", "bartlett"):
        assert rows.score_draws(parameters, table, np.random.default_rng(0), kind).shape == (3, 12, 0)


@pytest.mark.parametrize("kind", ["posterior", "bartlett"])
def test_score_draws_follow_the_exact_conditional(kind):
    parameters, table = make([0] * 6, 2, draws=1, count=6, missing=0.2)
    sample = rows.score_draws(repeat_draw(parameters, 8000), table, np.random.default_rng(2), kind)
    prior = np.linalg.inv(parameters.correlations[0]) * (kind == "posterior")
    for row, values in enumerate(table.values - table.design @ parameters.coefficients[0]):
        seen = ~np.isnan(values)
        weighted = (parameters.loadings[0] / parameters.noise[0, :, None])[seen]
        covariance = np.linalg.inv(prior + weighted.T @ parameters.loadings[0, seen])
        assert_moments(sample[:, row], covariance @ weighted.T @ values[seen], covariance)


def test_bartlett_scores_are_nan_where_a_factor_is_undetermined():
    parameters, table = make([0] * 4, 2, count=5, missing=0.0)
    parameters.loadings[:, :2, 1] = 0.0
    table.values[1, 1:] = table.values[2] = table.values[3, 2:] = table.values[4, 1::2] = np.nan
    rng = np.random.default_rng(0)
    undetermined = np.isnan(rows.score_draws(parameters, table, rng, "bartlett"))
    assert (undetermined == np.array([False, True, True, True, False])[:, None]).all()
    parameters.loadings[0, :, 1] = 0.0
    undetermined = np.isnan(rows.score_draws(parameters, table.take(slice(1)), rng, "bartlett"))
    assert (undetermined == np.array([True, False, False])[:, None, None]).all()


def test_bartlett_scores_of_items_are_unshrunk_and_finite():
    parameters, table = make([7] * 10, 1, draws=1, terms=0, count=1)
    parameters.loadings[:] = 0.4
    rng = np.random.default_rng(0)
    latent = 0.4 * 1.5 + np.sqrt(parameters.noise) * rng.normal(size=(3000, 10))
    values = (latent[:, :, None] > parameters.thresholds.reshape(10, 6)).sum(axis=2).astype(float)
    values[0] = 6.0
    table = Table(values, np.zeros((3000, 0)), table.levels)
    assert rows.score_draws(parameters, table, rng, "bartlett").mean() == pytest.approx(1.5, abs=0.08)
    assert rows.score_means(parameters, table).mean() < 1.2


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="'posterior' or 'bartlett'"):
        rows.score_draws(*make([0] * 3, 1), np.random.default_rng(0), "regression")
    with pytest.raises(ValueError, match="between 0 and 1"):
        rows.mixture_quantiles(np.zeros((2, 2)), np.ones((2, 2)), [0.5, 1.0])


def test_cell_draws_follow_the_exact_conditional():
    parameters, table = make([0] * 6, 2, draws=1, count=3, missing=0.0)
    table.values[1, :3] = table.values[2, 2:] = np.nan
    sample = rows.cell_draws(repeat_draw(parameters, 8000), table, np.random.default_rng(3))
    missing = np.isnan(table.values)
    assert (sample[:, ~missing] == table.values[~missing]).all()
    for row in (1, 2):
        _, mean, covariance = dense(parameters, table, 0, row)
        gaps = 2 + np.flatnonzero(missing[row])
        assert_moments(sample[:, row, missing[row]], mean[gaps], covariance[gaps][:, gaps])


def test_ordinal_cell_draws_are_levels_that_average_to_the_cell_means():
    parameters, table = mixed(draws=1)
    sample = rows.cell_draws(repeat_draw(parameters, 8000), table, np.random.default_rng(4))
    assert set(np.unique(sample[:, :, 4])) == {0, 1, 2, 3, 4}
    assert_allclose(sample.mean(axis=0), rows.cell_means(parameters, table, np.zeros(6, bool)), atol=0.07)


def test_simulated_rows_follow_the_mixture_of_draws():
    parameters, table = make([0] * 4, 2)
    design = np.tile([1.0, 2.0], (20000, 1))
    sample = rows.simulate(parameters, design, table.levels, np.random.default_rng(5))
    _, mean, covariance = dense_all(parameters, Table(np.full((1, 4), np.nan), design[:1], table.levels))
    mean, covariance = mean[:, 0, 2:], covariance[:, 0, 2:, 2:]
    assert_moments(sample, mean.mean(axis=0), covariance.mean(axis=0) + np.cov(mean.T, ddof=0))


def test_simulated_patterns_occur_as_often_as_their_likelihood_says():
    parameters, table = make([3, 2, 2], 2, terms=1)
    sample = rows.simulate(parameters, np.ones((100000, 1)), table.levels, np.random.default_rng(6))
    patterns, counts = np.unique(sample, axis=0, return_counts=True)
    chances = np.exp(rows.log_predictive(parameters, Table(patterns, np.ones((12, 1)), table.levels)))
    assert_allclose(chances, counts / len(sample), atol=0.005)


def deterministic_results(parameters, table, n_threads=1):
    return np.column_stack(
        [
            rows.score_means(parameters, table, n_threads),
            rows.log_likelihood(parameters, table, n_threads).T,
            rows.log_predictive(parameters, table, n_threads),
            np.vstack(rows.outcome_moments(parameters, table, n_threads)).T,
            rows.cell_means(parameters, table, np.arange(6) == 5, n_threads),
        ]
    )


@pytest.mark.parametrize("kind", ["continuous", "censored", "mixed"])
def test_a_row_gets_the_same_result_alone(kind):
    parameters, table = mixed(count=40) if kind == "mixed" else make([0] * 6, 2, count=40, missing=0.1)
    if kind == "censored":  # rows with the same exact cells, some with a censored cell and some without
        table.values[::2, 0] = np.nan
        table = replace(table, side=np.outer(np.arange(40) % 3 - 1, np.arange(6) == 0).astype(np.int8))
    alone = [deterministic_results(parameters, table.take(slice(i, i + 1))) for i in range(40)]
    assert_allclose(np.vstack(alone), deterministic_results(parameters, table), rtol=1e-12, atol=1e-13)
    assert len(deterministic_results(parameters, table.take(slice(0)))) == 0


def test_threads_change_nothing():
    parameters, table = mixed(count=1500)
    assert_array_equal(deterministic_results(parameters, table, 3), deterministic_results(parameters, table))
    for draw, arguments in [
        (rows.score_draws, (table,)),
        (rows.cell_draws, (table,)),
        (rows.simulate, (table.design, table.levels)),
    ]:
        one, three = (draw(parameters, *arguments, np.random.default_rng(0), n_threads=n) for n in (1, 3))
        assert_array_equal(one, three)


@pytest.mark.parametrize("spread", [0.0, 0.2, 30.0])
def test_mixture_quantiles_match_root_finding(spread):
    rng = np.random.default_rng(7)
    mean, sd = 1e6 + spread * rng.normal(size=(7, 5)), np.exp(min(spread, 2.0) * rng.normal(size=(7, 5)))
    probabilities = [1e-12, 0.025, 0.5, 0.9, 1 - 2.0**-40]
    quantiles = rows.mixture_quantiles(mean, sd**2, probabilities)
    for (row, i), quantile in np.ndenumerate(quantiles):
        mixture, p = stats.norm(mean[:, row], sd[:, row]), probabilities[i]
        tail, target = (mixture.cdf, p) if p < 0.5 else (mixture.sf, 1 - p)
        expected = optimize.brentq(
            lambda x, f, y: f(x).mean() - y, 9e5, 11e5, args=(tail, target), maxiter=500
        )
        assert quantile == pytest.approx(expected, abs=1e-6)


def test_mixture_quantiles_of_point_masses():
    mean = np.array([[3.0, 1.0], [3.0, 2.0], [3.0, 4.0]])
    assert_allclose(rows.mixture_quantiles(mean, 0 * mean, [0.1, 0.5, 0.9]), [[3, 3, 3], [1, 2, 4]])
