"""The tables that the comparisons run on."""

from pathlib import Path

import pandas as pd

from bayesfa import datasets
from bayesfa.arrays import Floats


def nhanes(folder: Path) -> Floats:
    """The TEB-FAR paper's standardized sample, with BMI last."""
    study = datasets.fetch_nhanes(folder / "nhanes" / "raw", download_if_missing=False)
    return study.data.join(study.target).to_numpy()


def bfi(folder: Path, complete: bool = True) -> Floats:
    """The 25 personality items, by default for the people who answered them all."""
    items = pd.read_csv(folder / "classic" / "bfi.csv").loc[:, "A1":"O5"]
    return (items.dropna() if complete else items).to_numpy(float)


def ability(folder: Path) -> Floats:
    """Sixteen items of a reasoning test, right or wrong."""
    return pd.read_csv(folder / "classic" / "ability.csv").iloc[:, -16:].to_numpy(float)


def simulated(n_samples: int, n_features: int, n_factors: int = 10) -> Floats:
    return datasets.make_factor_data(
        n_samples, n_features, n_factors, sparsity=0.7, standardize=True, random_state=0
    ).data


def standardized(data: Floats) -> Floats:
    return (data - data.mean(axis=0)) / data.std(axis=0, ddof=1)
