"""The child process of `benchmarks.operations`: run one statement in an input's folder, and time it."""

import json
import sys
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import bayesfa as bf


def write_data(n_samples: int, n_features: int, n_factors: int, missing: float, levels: int) -> None:
    table = bf.datasets.make_factor_data(
        n_samples, n_features, n_factors, sparsity=0.5, correlation=0.2, missing=missing, random_state=1
    )
    frame = pd.DataFrame(table.data, columns=[f"x{j + 1}" for j in range(n_features)])
    if levels:
        frame = _items(frame, levels)
    main = np.abs(table.loadings).argmax(axis=1)
    main[: 2 * n_factors] = np.arange(n_factors).repeat(2)
    lines = (f"f{h + 1} =~ {' + '.join(frame.columns[main == h])}" for h in range(n_factors))
    Path("model.txt").write_text("\n".join(lines))
    frame = frame.assign(y=table.scores[:, 0] + np.random.default_rng(2).standard_normal(n_samples)).round(5)
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet")


def _items(frame: pd.DataFrame, levels: int = 5) -> pd.DataFrame:
    return np.ceil(levels * frame.rank(pct=True) ** 2)


def _model() -> dict[str, list[str]]:
    lines = (line.split(" =~ ") for line in Path("model.txt").read_text().splitlines())
    return {factor: items.split(" + ") for factor, items in lines}


def _design() -> pd.DataFrame:
    rows = np.arange(len(_predictors()))
    return pd.DataFrame({"weight": 0.5 + rows % 7 / 4, "stratum": rows // 2 % 15, "psu": rows % 2})


def _predictors() -> pd.DataFrame:
    return pd.read_parquet("data.parquet").drop(columns="y")


def _chunks() -> list[pd.DataFrame]:
    frame = _predictors()
    return [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), 10)]


def _dask_frame():
    import dask.dataframe

    return dask.dataframe.from_pandas(_predictors(), npartitions=10)


# Built before the clock starts, and only if the statement uses them.
NAMES = {
    "bf": lambda: bf,
    "write_data": lambda: write_data,
    "shape": lambda: json.loads(Path("shape.json").read_text()),
    "k": lambda: NAMES["shape"]()[2],
    "FA": lambda: partial(bf.FactorAnalysis, random_state=0),
    "Regression": lambda: partial(bf.FactorRegression, random_state=0),
    "CFA": lambda: partial(bf.ConfirmatoryFactorAnalysis, random_state=0),
    "model": _model,
    "design": _design,
    "cfa": lambda: bf.load("cfa.nc"),
    "X": _predictors,
    "y": lambda: pd.read_parquet("data.parquet", columns=["y"])["y"],
    "items": lambda: _items(_predictors()),
    "limits": lambda: _predictors().iloc[:, ::4].quantile(0.3).to_dict(),
    "covariance": lambda: _predictors().cov(),
    "chunks": _chunks,
    "lazy": _dask_frame,
    "fa": lambda: bf.load("fa.nc"),
    "regression": lambda: bf.load("regression.nc"),
    "draws": lambda: bf.load("fa.nc").idata_.posterior["loadings"].values,
    "scores": lambda: bf.load("fa.nc").transform(_predictors()),
}


def run(statement: str, folder: str) -> float:
    code = compile(statement, "<operation>", "exec")
    with chdir(folder), TemporaryDirectory(dir=folder) as out:
        names = {name: NAMES[name]() for name in code.co_names if name in NAMES}
        start = time.perf_counter()
        exec(code, {**names, "out": Path(out)})
        return time.perf_counter() - start


if __name__ == "__main__":
    statement, *folders = sys.argv[1:]
    for folder in folders:
        print(run(statement, folder))
