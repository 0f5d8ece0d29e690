"""Complete data that trip up factor analysis tools."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import BASE_LOADINGS, QUICK, base, from_loadings, matched

import bayesfa as bf


def fit(data, k=3, **options):
    return bf.FactorAnalysis(k, **(QUICK | options)).fit(data)


@pytest.fixture(scope="module")
def plain():
    return bf.FactorAnalysis(3, random_state=0).fit(base())


def test_finds_the_loadings(plain):
    assert plain.diagnostics_.converged
    assert_allclose(matched(plain.loadings_, BASE_LOADINGS), BASE_LOADINGS, atol=0.12)


def test_permuted_columns_give_the_permuted_posterior(plain):
    other = bf.FactorAnalysis(3, random_state=1).fit(base().sample(frac=1, axis=1, random_state=0))
    assert_allclose(
        matched(other.loadings_.loc[plain.loadings_.index], plain.loadings_), plain.loadings_, atol=0.01
    )


@pytest.mark.parametrize("identification", ["align", "triangular"])
def test_a_weak_first_variable_is_no_sign_trap(identification):
    data = from_loadings(np.array([[0.05], *[[0.7]] * 7]), seed=3)
    model = bf.FactorAnalysis(1, identification=identification, random_state=0).fit(data)
    assert model.diagnostics_.converged
    assert (model.loadings_.iloc[1:].abs() > 0.6).all(axis=None)


def test_extreme_units_change_no_standardized_result(plain):
    data = base()
    data["v0"] *= 1e6
    data["v5"] += 1e9
    model = bf.FactorAnalysis(3, random_state=0).fit(data)
    assert_allclose(model.loadings_, plain.loadings_, atol=0.01)
    assert_allclose(model.transform(data), plain.transform(base()), atol=0.03)
    assert_allclose(model.noise_variance_[0], 1e12 * plain.noise_variance_[0], rtol=0.02)


def test_pure_noise_has_no_factors_and_everything_works():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 12))).add_prefix("v")
    model = bf.FactorAnalysis(random_state=0).fit(data)
    assert model.n_components_ == 0
    assert model.loadings_.shape == (12, 0)
    assert model.transform(data).shape == (500, 0)
    assert model.transform_draws(data[:3]).shape[2:] == (3, 0)
    assert_allclose(model.inverse_transform(model.transform(data[:1]))[0], data.mean(), atol=0.01)
    assert_allclose(model.get_covariance(), np.diag(data.var()), atol=0.02)
    assert_allclose(model.score(data), -0.5 * np.log(2 * np.pi * np.e * data.var()).sum(), atol=0.03)
    assert model.impute(data.mask(data > 2)).notna().all(axis=None)
    assert model.sample(4).shape == (4, 12)
    assert model.reliability().empty
    assert model.fit_indices().loc["SRMR", "estimate"] < 0.06


def test_spare_factors_are_kept_when_asked_for():
    assert fit(from_loadings(np.full((12, 1), 0.7))).loadings_.shape == (12, 3)


def test_too_many_factors():
    with pytest.raises(ValueError, match=r"n_components=13 .* 12"):
        fit(base(), 13)
    with pytest.warns(UserWarning, match="at most 7 factors"):
        fit(base(), 8)


@pytest.mark.parametrize("filler", [3.5, np.nan])
def test_a_column_that_does_not_vary_is_left_out(plain, filler):
    data = base()
    data.insert(2, "flat", filler)
    with pytest.warns(UserWarning, match="flat"):
        model = bf.FactorAnalysis(3, random_state=0).fit(data)
    assert (model.loadings_.loc["flat"] == 0).all()
    assert_allclose(model.loadings_.drop("flat"), plain.loadings_, atol=0.01)
    assert_allclose(model.transform(data), plain.transform(base()), atol=0.03)
    assert np.isfinite(model.get_precision()).all()
    assert_allclose(model.score(data), plain.score(base()), atol=0.02)


@pytest.mark.parametrize("parts", [["v1"], ["v1", "v2", "v7"]])
def test_a_duplicate_or_a_total_is_named(parts):
    data = base().assign(extra=lambda frame: frame[parts].sum(axis=1))
    with pytest.warns(UserWarning, match="'extra' from 'v1'"):
        model = fit(data)
    assert np.isfinite(model.loadings_).all(axis=None)
    assert (model.uniquenesses_ > 0).all()


def test_fewer_rows_than_columns():
    communalities = fit(base(8)).idata_.posterior["communalities"]
    assert 0 <= communalities.min() < communalities.max() <= 1


def test_a_heywood_case_is_noted():
    matrix = np.array([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]])
    model = bf.FactorAnalysis(1, random_state=0).fit_covariance(matrix, 500)
    assert (model.uniquenesses_ > 0).all()
    assert any("near zero for 'x0'" in note for note in model.fit_.record.notes)


@pytest.mark.parametrize("estimator", [bf.FactorAnalysis, bf.ProbabilisticPCA])
@pytest.mark.parametrize("k", [1, 2, 3])
def test_an_exactly_low_rank_matrix(estimator, k):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(100, 2)) @ rng.normal(size=(2, 8))
    with pytest.warns(UserWarning, match="duplicate or add up"):
        model = estimator(k, **QUICK).fit(data)
    assert np.isfinite(model.transform(data)).all()
    if k > 1:
        assert_allclose(model.inverse_transform(model.transform(data)), data, atol=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.assign(v3=data["v3"].mask(data.index == 7, np.inf)), r"v3.*7|7.*v3"),
        (
            lambda data: data.assign(v3=data["v3"].astype(object).mask(data.index == 7, "oops")),
            r"v3.*7|7.*v3",
        ),
        (lambda data: data[:0], "0 sample"),
        (lambda data: data[:1], "1 sample"),
        (lambda data: data[["v0"]], "n_features=1"),
        (lambda data: data.rename(columns={"v1": "v0"}), "v0"),
        (lambda data: data * 0.0, "No column varies"),
    ],
)
def test_bad_tables_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fit(change(base()), 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.iloc[:, ::-1],
        lambda data: data.rename(columns={"v3": "w"}),
        lambda data: data.drop(columns="v3"),
    ],
)
def test_new_rows_must_have_the_same_columns(plain, change):
    with pytest.raises(ValueError, match="feature names"):
        plain.transform(change(base(5)))


def test_oblique_rotation_keeps_the_covariance():
    correlations = np.array([[1, 0.6, 0.1], [0.6, 1, 0.3], [0.1, 0.3, 1]])
    data = from_loadings(BASE_LOADINGS, 2000, correlations)
    oblique, unrotated = fit(data), fit(data, rotation=None)
    draws = oblique.idata_.posterior
    assert_allclose(draws["structure"], draws["loadings"].values @ draws["factor_correlations"].values)
    assert_allclose(draws["communalities"] + draws["uniquenesses"], 1.0)
    assert_allclose(draws["communalities"], unrotated.idata_.posterior["communalities"])
    assert_allclose(oblique.get_covariance(), unrotated.get_covariance())
    found = np.abs(oblique.factor_correlations_.to_numpy()[np.triu_indices(3, 1)])
    assert_allclose(np.sort(found), [0.1, 0.3, 0.6], atol=0.06)


def test_a_pattern_loading_above_one_is_no_heywood_case():
    loadings = np.array([[1.15, -0.35], *[[0.85, 0]] * 5, *[[0, 0.85]] * 6])
    model = fit(from_loadings(loadings, 5000, np.array([[1, 0.85], [0.85, 1]])), 2)
    assert model.loadings_.abs().max(axis=None) > 1
    assert not model.fit_.record.notes


@pytest.mark.parametrize("rotation", ["varimax", "promax", "geomin", "principal", None])
def test_one_factor_is_the_same_under_every_rotation(rotation):
    data = from_loadings(np.full((6, 1), 0.7))
    assert_allclose(fit(data, 1, rotation=rotation).loadings_, fit(data, 1).loadings_)


def test_an_impossible_correlation_matrix_is_refused():
    matrix = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])
    with pytest.raises(ValueError, match=r"-0\.8"):
        bf.FactorAnalysis(1).fit_covariance(matrix, 100)


def read_only(values):
    values = values.astype(float)
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "convert",
    [np.copy, np.float32, np.asfortranarray, read_only, lambda values: pd.DataFrame(values, dtype="Int64")],
)
def test_the_type_of_the_input_does_not_matter(convert):
    whole = np.round(10 * base().to_numpy()).astype(int)
    data = convert(whole)
    assert_allclose(fit(data).loadings_, fit(whole.astype(float)).loadings_, atol=0.02)
    assert_array_equal(np.asarray(data, dtype=float), whole)


@pytest.mark.parametrize(
    ("options", "message"), [({"draws": 10**10}, "GB.*`draws`"), ({"chains": 10**6}, "limit of 256")]
)
def test_a_fit_too_large_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(base(), **options)
