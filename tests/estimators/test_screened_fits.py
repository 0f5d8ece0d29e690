import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulated import QUICK, base, from_loadings, questionnaire

import bayesfa as bf


def chunks(frame):
    return (frame[start : start + 125] for start in range(0, len(frame), 125))


def test_codes_stop_a_fit_and_once_named_are_missing_cells(tmp_path):
    gaps = base().mask(np.random.default_rng(0).random((500, 12)) < 0.02)
    coded = gaps.fillna(-999)
    for attempt in (lambda model: model.fit(coded), lambda model: model.fit_chunks(chunks(coded))):
        with pytest.raises(ValueError, match=r"missing=\[-999\]"):
            attempt(bf.FactorAnalysis(3))
    bf.FactorAnalysis(3, missing=[-999], **QUICK).fit(coded).save(tmp_path / "fit.nc")
    fit, expected = bf.load(tmp_path / "fit.nc"), bf.FactorAnalysis(3, **QUICK).fit(gaps)
    assert_allclose(fit.loadings_, expected.loadings_)
    assert_allclose(fit.transform(coded), expected.transform(gaps))
    pd.testing.assert_frame_equal(fit.impute(coded), expected.impute(gaps))
    assert (coded == -999).any(axis=None)


@pytest.mark.parametrize("streamed", [False, True])
def test_new_rows_are_checked_and_the_remedies_need_no_refit(streamed):
    frame, model = base().sort_values("v0"), bf.FactorAnalysis(3, **QUICK)
    fit = model.fit_chunks(chunks(frame)) if streamed else model.fit(frame)
    fit.transform(frame)
    row = frame[:1].assign(v3=-999.0)
    with pytest.raises(ValueError, match="-999 in 'v3'"):
        fit.transform(row)
    assert np.abs(fit.set_params(keep_codes=True).transform(row)).max() > 50
    assert_allclose(fit.set_params(missing=[-999]).transform(row), fit.transform(row.assign(v3=np.nan)))


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("made", [lambda items: items.mean(axis=1).round(1), lambda items: 6 - items["B1"]])
def test_a_derived_column_changes_nothing_and_is_named(made, streamed):
    items = questionnaire(500)
    frame, model = items.assign(made=made(items.filter(like="B"))), bf.FactorAnalysis(**QUICK)
    with pytest.warns(UserWarning, match="duplicate or add up other columns.*'made' from 'B1'"):
        fit = model.fit_chunks(chunks(frame)) if streamed else model.fit(frame)
    expected = bf.FactorAnalysis(**QUICK).fit(items)
    assert_allclose(fit.loadings_, np.vstack([expected.loadings_, [0, 0]]), atol=0.03)
    assert_allclose(fit.transform(frame), expected.transform(items), atol=0.15)
    assert "'made'" in str(fit.summary())


def test_the_mending_of_a_rounded_matrix_is_noted():
    matrix = from_loadings(0.85 * np.repeat(np.eye(4), 10, axis=0), 42).corr().round(2)
    assert np.linalg.eigvalsh(matrix)[0] < 0
    assert "Rounding left the matrix" in str(
        bf.FactorAnalysis(2, **QUICK).fit_covariance(matrix, 42).summary()
    )
