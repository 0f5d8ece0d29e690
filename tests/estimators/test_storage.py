import json
import os
import zlib
from inspect import signature
from pathlib import Path

import arviz_stats
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, PredefinedSplit

import bayesfa as bf
from bayesfa.estimators.serialization import from_plain, to_plain
from bayesfa.workflow import storage

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SHORT = {"chains": 2, "warmup": 20, "draws": 30, "thin": 1, "n_jobs": 1, "random_state": 0}


def simulate(rows=80):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 2)).repeat(3, axis=1) + 0.6 * rng.normal(size=(rows, 6))
    frame = pd.DataFrame(values, columns=["a", "b/c", "größe", "d", "e", "f"])
    frame.attrs["labels"] = {"a": "First <item>"}
    return frame, pd.Series(values[:, 0] + rng.normal(size=rows), name="outcome")


PLAIN, Y = simulate()
MIXED = PLAIN.assign(
    a=pd.cut(PLAIN["a"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]),
    d=np.exp(PLAIN["d"]),
    e=PLAIN["e"].mask(PLAIN.index % 7 == 0),
    group=["x", "y"] * 40,
    constant=1.5,
)
ROLES = {"covariates": ["group"], "log_transform": {"d"}, "lower_limits": {3: np.float64(0.5)}}
CASES = {
    "analysis": ("FactorAnalysis", {"prior": bf.priors.MGP(), "rotation": "varimax"}, PLAIN),
    "array": ("FactorAnalysis", {"n_components": 2, "center": False}, PLAIN.to_numpy()),
    "no factors": ("FactorAnalysis", {"n_components": 0}, PLAIN),
    "mixed": ("FactorAnalysis", {"n_components": 2, **ROLES}, MIXED),
    "sparse": ("SparseFactorAnalysis", {"n_components": 2}, PLAIN),
    "sparse, no factors": ("SparseFactorAnalysis", {"n_components": 0}, PLAIN),
    "ppca": ("ProbabilisticPCA", {"n_components": 2, "noise_prior": bf.priors.HalfNormal(1.0)}, PLAIN),
    "regression": ("FactorRegression", {"n_components": 2, "cv": KFold(2), "grid": (0.2, 0.6)}, PLAIN),
    "mixed regression": (
        "FactorRegression",
        {"n_components": 2, "prior": "nmig", "outcome_variance": "sampled", **ROLES},
        MIXED,
    ),
}


def results(model, X, y):
    """Everything that a fitted model can be asked, by name."""
    names = [name for name in dir(type(model)) if name.endswith("_") and not name.startswith("_")]
    found = {name: getattr(model, name, None) for name in [*names, "n_features_in_", "feature_names_in_"]}
    found |= {
        f"idata {name}": array.values for name, array in found.pop("idata_").posterior.variables.items()
    }
    found["fit_"] = model.fit_.schema, model.fit_.record
    for name in ("transform", "transform_draws", "score_samples", "impute", "predict", "predict_interval"):
        found[name] = getattr(model, name)(X[:9]) if hasattr(model, name) else None
    for name in ("get_covariance", "fit_indices", "reliability", "sample"):
        found[name] = getattr(model, name)()
    if found.get("cv_results_") is None:
        found["loo"] = np.asarray(model.loo(X, y).elpd)
    return found | {"summary": str(model.summary())}


@pytest.fixture(scope="module")
def fitted():
    return bf.FactorAnalysis(2, **SHORT).fit(PLAIN)


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_gives_the_same_results(case, tmp_path):
    kind, settings, X = CASES[case]
    y = Y if kind == "FactorRegression" else None
    model = getattr(bf, kind)(**settings, **SHORT).fit(X, y)
    model.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert type(loaded) is type(model)
    assert to_plain(loaded.get_params()) == to_plain(model.get_params())
    ours, theirs = results(model, X, y), results(loaded, X, y)
    assert ours.keys() == theirs.keys()
    for name, value in ours.items():
        if isinstance(value, pd.DataFrame | pd.Series):
            pd.testing.assert_frame_equal(
                pd.DataFrame(theirs[name]), pd.DataFrame(value), rtol=1e-10, obj=name
            )
        elif isinstance(value, np.ndarray) and value.dtype.kind == "f":
            assert_allclose(theirs[name], value, rtol=1e-10, atol=1e-12, err_msg=name)
        else:
            assert np.all(theirs[name] == value), name
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        xr.testing.assert_equal(tree["posterior"].to_dataset(), model.idata_["posterior"].to_dataset())


def ask(model, name):
    """Return the numbers in one of a model's results."""
    found = getattr(model, name)
    if callable(found):
        found = found(MIXED[:9]) if "X" in signature(found).parameters and name != "fit_indices" else found()
    return np.asarray(
        found.select_dtypes("number") if isinstance(found, pd.DataFrame) else found, dtype=float
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parent.glob("format*/*.nc")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_fits_of_every_format_open_whole(path):
    """The JSON file beside each has what the fit gave when it was saved, with a risk difference cut off at 1.

    The model of format2/freed has c(NA, NA) on one loading, and its marker in `free`.
    """
    model = bf.load(path.with_suffix(".nc"))
    assert "Data" in str(model.summary())
    for key, value in json.loads(path.with_suffix(".json").read_text()).items():
        assert_allclose(ask(model, key), value, rtol=1e-6, atol=1e-9, err_msg=key)


def test_arviz_reads_the_file_which_states_its_origin(fitted, saved):
    with xr.open_datatree(saved) as tree:
        table = arviz_stats.summary(tree, var_names=["uniquenesses"], round_to="none", fmt="xarray")
        assert (tree.attrs["bayesfa_format"], tree.attrs["seed"]) == (3, "0")
        assert json.loads(tree.attrs["versions"])["numpy"] == np.__version__
    assert_allclose(table["uniquenesses"].sel(summary="mean"), fitted.uniquenesses_)
    assert bf.load(saved).fit_.record.labels == {"a": "First <item>"}


def test_large_draws_are_written_once_and_in_blocks(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_MOST_DERIVED", 10)
    monkeypatch.setattr(storage, "_BLOCK_BYTES", 700)
    fitted.save(tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc") as file:
        assert not {"structure", "components"} & set(file["posterior"])
        assert file["state/loadings"].size == 0
    xr.testing.assert_allclose(
        bf.load(tmp_path / "fit.nc").idata_.posterior.dataset, fitted.idata_.posterior.dataset
    )


def test_the_file_does_not_grow_with_the_rows_or_hold_their_values(saved, tmp_path):
    bf.FactorAnalysis(2, **SHORT).fit(simulate(5000)[0]).save(tmp_path / "tall.nc")
    assert abs((tmp_path / "tall.nc").stat().st_size - saved.stat().st_size) <= 4096  # one block of the file
    content = saved.read_bytes()
    assert not any(cell.tobytes() in content for cell in PLAIN.to_numpy().ravel())


def test_a_generator_is_saved_as_the_seed_that_repeats_the_fit(tmp_path):
    model = bf.FactorAnalysis(2, **SHORT | {"random_state": np.random.default_rng(5)}).fit(PLAIN)
    model.set_output(transform="pandas").save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert_allclose(clone(loaded).fit(PLAIN).loadings_, model.loadings_)
    assert list(loaded.transform(PLAIN).columns) == ["F1", "F2"]


@pytest.mark.parametrize(
    "value",
    [
        *(kind() for kind in bf.priors.PRIORS.values()),
        bf.priors.InverseGamma(2.0, 0.5),
        {0: 0.5, "lead": "limit", "class": 1},
        ("a", 1),
        {2, 3},
    ],
    ids=repr,
)
def test_settings_survive_json(value):
    assert from_plain(json.loads(json.dumps(to_plain(value)))) == value


def test_methods_survive_json():
    for method in (bf.ADVI(batch_size=np.int64(50)), bf.NUTS(0.9)):
        assert from_plain(json.loads(json.dumps(to_plain(method)))) == method


@pytest.mark.parametrize("cv", [PredefinedSplit([0, 1] * 40), list(KFold(2).split(PLAIN))])
def test_folds_of_rows_are_not_saved(cv, tmp_path):
    model = bf.FactorRegression(1, cv=cv, grid=[0.3, 0.6], **SHORT).fit(PLAIN, Y)
    model.save(tmp_path / "fit.nc")
    loaded = bf.load(tmp_path / "fit.nc")
    assert loaded.cv in ("<PredefinedSplit>", "<folds of the training rows>")
    assert_allclose(loaded.predict(PLAIN), model.predict(PLAIN))


def test_an_interrupted_save_leaves_the_earlier_file(fitted, saved, monkeypatch):
    before, write = saved.read_bytes(), storage._write

    def interrupt(group, name, axes, values):
        if name == "scale":
            raise KeyboardInterrupt
        write(group, name, axes, values)

    monkeypatch.setattr(storage, "_write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.save(saved)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == ["fit.nc"]


def test_loading_leaves_no_file_open(saved):
    before = len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE))
    model = bf.load(saved)
    assert len(h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE)) == before
    saved.unlink()
    assert model.idata_.posterior["loadings"].shape == (2, 30, 6, 2)


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        bf.FactorAnalysis().save(tmp_path / "fit.nc")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("kept", [0, 5, 30, 1000, -1])
def test_a_truncated_file_is_called_so(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(ValueError, match="is truncated"):
        bf.load(saved)


def test_a_foreign_file_is_called_so(fitted, tmp_path):
    PLAIN.to_csv(tmp_path / "text.nc")
    fitted.idata_.to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    for name in ("text.nc", "other.nc"):
        with pytest.raises(ValueError, match="not a saved bayesfa fit"):
            bf.load(tmp_path / name)


def test_a_newer_format_is_called_so(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["bayesfa_format"] = 4
    with pytest.raises(ValueError, match=r"newer format \(4\)"):
        bf.load(saved)


@pytest.mark.parametrize("part", ["draws", "description"])
def test_a_changed_byte_is_noticed(fitted, saved, part):
    content = bytearray(saved.read_bytes())
    known = fitted.fit_.posterior.loadings[1, 3].tobytes() if part == "draws" else b"80, "
    content[content.index(known, 0 if part == "draws" else content.index(b"n_samples"))] ^= 1
    saved.write_bytes(content)
    with pytest.raises(ValueError, match="is damaged"):
        bf.load(saved)


@pytest.mark.parametrize("name", ["load", "read_table", "GridSearchCV"])
def test_only_known_classes_are_built(saved, name):
    with h5py.File(saved, "r+") as file:
        description = json.loads(file.attrs["description"])
        description["estimator"]["settings"]["prior"] = {"class": name, "settings": {}}
        file.attrs["description"] = text = json.dumps(description)
        file.attrs["description_crc32"] = zlib.crc32(text.encode())
    with pytest.raises(ValueError, match=f"is damaged .'{name}'"):
        bf.load(saved)
