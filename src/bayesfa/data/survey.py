"""A complex sampling design, and the variance that it gives a total."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats, Ints
from bayesfa.data.categories import category_key
from bayesfa.data.source import Source


@dataclass(frozen=True)
class Survey:
    """The columns of X, by name or position, that hold a sampling design.

    They are not modelled, and new rows don't need them. Clusters are taken as sampled with replacement within strata.

    Parameters
    ----------
    weights : column
        The inverse of each row's chance of being sampled. Its scale doesn't matter. To analyse a subgroup, give the
        other rows a weight of zero.
    strata : column, optional
    clusters : column, optional
        The primary sampling units. Their labels may repeat between strata. Without them, each row is one.
    """

    weights: str | int
    strata: str | int | None = None
    clusters: str | int | None = None


@dataclass(frozen=True)
class SurveyColumns:
    """Where a design is in X."""

    weights: int
    strata: int | None = None
    clusters: int | None = None

    @property
    def positions(self) -> list[int]:
        return sorted({position for position in vars(self).values() if position is not None})

    def restore(self, source: Source, columns: list[str]) -> Source:
        """Return new rows with empty columns in place of any of the design's that they lack."""
        if source.names is None:
            if source.data.shape[1] + len(self.positions) != len(columns):
                return source
            places = np.array(self.positions) - np.arange(len(self.positions))
            data = np.asarray(source.data)
            return Source(np.insert(data.astype(np.result_type(data, float)), places, np.nan, axis=1), None)
        frame = pd.DataFrame(source.data, columns=source.names)
        for position in self.positions:
            if columns[position] not in frame.columns:
                frame.insert(min(position, frame.shape[1]), columns[position], np.nan)
        return Source(frame, list(frame.columns))

    def read_weights(self, source: Source) -> Floats:
        """Return each row's weight."""
        weights = source.number_column(self.weights)
        if (bad := ~(weights >= 0.0)).any():
            where = source.cell(int(bad.argmax()), self.weights)
            raise ValueError(
                f"The survey weight is missing or negative in {where}. To leave a row out, give it 0."
            )
        if not weights.any():
            raise ValueError(f"Every survey weight in {source.columns[self.weights]!r} is zero.")
        return weights

    def read_design(self, source: Source) -> tuple[Ints, Ints]:
        """Return each row's cluster, and each cluster's stratum."""
        strata = np.zeros(len(source), np.intp) if self.strata is None else _codes(source, self.strata)
        units = np.arange(len(source)) if self.clusters is None else _codes(source, self.clusters)
        _, first, clusters = np.unique(strata * len(source) + units, return_index=True, return_inverse=True)
        if (lonely := np.bincount(strata[first])[strata] < 2).any():
            raise ValueError(
                f"The stratum of {source.row(int(lonely.argmax()))} has a single cluster, so its variance can't be "
                "estimated. Merge it with a similar stratum. If rows were dropped to study a subgroup, keep them "
                "with a weight of 0 instead."
            )
        return clusters, strata[first]


def _codes(source: Source, position: int) -> Ints:
    codes, found = source.distinct(position)
    if (codes < 0).any():
        raise ValueError(f"The survey design is missing in {source.cell(int(codes.argmin()), position)}.")
    return np.asarray(pd.factorize(np.array(list(map(category_key, found)), object))[0][codes])


def design_df(clusters: Ints, strata: Ints) -> int:
    """Return the number of clusters that some rows are in, less the number of their strata."""
    present = np.unique(clusters)
    if (df := len(present) - len(np.unique(strata[present]))) < 1:
        raise ValueError(
            "No stratum of the survey has two clusters with data, so no variance can be estimated."
        )
    return df


def design_root(contributions: Floats, clusters: Ints, strata: Ints) -> Floats:
    """Return R (clusters, quantities) such that R'R estimates the design covariance of the rows' total."""
    totals = np.zeros((len(strata), contributions.shape[1]))
    np.add.at(totals, clusters, contributions)
    counts, sums = np.bincount(strata)[:, None], np.zeros((strata.max() + 1, totals.shape[1]))
    np.add.at(sums, strata, totals)
    return np.asarray((totals - (sums / counts)[strata]) * np.sqrt(counts / (counts - 1))[strata])
