"""How a file's rows become an estimator's. A fit keeps its recipe, so that later files are read the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfa.data.codes import no_answers
from bayesfa.data.limits import logarithm
from bayesfa.data.source import Source
from bayesfa.files.answers import checked_places
from bayesfa.files.checks import check_columns
from bayesfa.files.columns import each_column, match_columns, with_columns
from bayesfa.files.frames import split_code
from bayesfa.files.limits import Limits, parse_censored, split_limits
from bayesfa.files.spelling import listing


class Rows(NamedTuple):
    """Rows for an estimator, numbered from 1, with the limits that go with their columns."""

    X: pd.DataFrame
    y: pd.Series | None
    lower_limits: dict[str, float | str]
    upper_limits: dict[str, float | str]


@dataclass
class Recipe:
    """What each column is for. The limits are those given as flags, not those typed into cells."""

    variables: list[str]
    covariates: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)  # among the covariates
    lower_limits: dict[str, float | str] = field(default_factory=dict)
    upper_limits: dict[str, float | str] = field(default_factory=dict)
    target: str | None = None
    log_target: bool = False
    identifiers: list[str] = field(default_factory=list)
    missing: dict[str, list[str]] = field(default_factory=dict)  # from a code to the columns that it is for
    keep_codes: bool = False
    notes: list[str] = field(default_factory=list)  # what was done to the file, for the report
    scales: dict[str, list[str]] = field(default_factory=dict)  # of the columns of answers in words
    scored: list[str] = field(default_factory=list)  # those of them that are modelled as 1, 2, 3 and so on
    written: list[str] = field(default_factory=list)  # the files of results, which --force may replace
    gappy: list[str] = field(default_factory=list)  # the covariates whose gaps are imputed
    classifies: bool = False  # whether the target is one of two classes
    weights: str | None = None  # the column of frequency weights
    design: list[str] = field(default_factory=list)  # a survey's columns, which only the fit needs
    groups: str | None = None  # among the categorical covariates

    @property
    def needed(self) -> list[str]:
        """The columns that every file must have."""
        return list(
            dict.fromkeys([*self.variables, *self.covariates, *holders(self.lower_limits, self.upper_limits)])
        )

    def add_codes(self, entries: Sequence[str], names: Sequence[str]) -> None:
        """Remember some --missing flags, by the names that they cover among a file's columns."""
        used = [*self.needed, *filter(None, [self.target])]
        for patterns, code in map(split_code, entries):
            covered = {*self.missing.get(code, ()), *(match_columns(patterns, names) if patterns else used)}
            self.missing[code] = [name for name in used if name in covered]

    def refuse_repeated(self, frame: pd.DataFrame) -> None:
        """Refuse to guess which of a file's columns of one name is meant."""
        repeated = frame.attrs.get("repeated", {})
        if used := {repeated[name]: None for name in [*self.needed, self.target] if name in repeated}:
            raise ValueError(
                f"The file has duplicate column names: {listing(used)}. Give each column its own name, or leave "
                "them out."
            )

    def score_answers(self, ordinal: Any) -> None:
        """Take as numbers the answers that an estimator's `ordinal` setting does not make ordered categories."""
        ordered = self.variables if ordinal in ("auto", "all") else ordinal or ()
        self.scored = [name for name in self.scales if name not in ordered]

    def codes(self, names: Sequence[str]) -> list[str]:
        """Return the remembered codes in the reader's notation, for a file with these columns."""
        present = set(names)
        covered = {code: [name for name in own if name in present] for code, own in self.missing.items()}
        return [f"{','.join(own)},={code}" for code, own in covered.items() if own]

    def prepare(self, frame: pd.DataFrame, lower: Limits, upper: Limits, outcome: bool = True) -> Rows:
        """Check a frame and return its rows, less those that lack a covariate which can't be imputed.

        `lower` and `upper` are an estimator's limits. Their columns are supplied even if no cell here needs them.
        """
        target = [self.target] if outcome and self.target in frame.columns else []
        frame = self._with_answers(frame, [*self.variables, *target])
        numeric = [*self.needed, *(() if self.classifies else target)]
        numeric = [name for name in numeric if name and name not in self.categorical]
        _require_numbers(frame, numeric, set(self.variables))
        check_columns(frame, numeric)
        rows = frame.copy(deep=False)
        rows.attrs, rows.index = {}, frame.index + 1
        if required := [name for name in self.covariates if name not in self.gappy]:
            rows = rows.dropna(subset=required)
        given, earlier = (self.lower_limits, self.upper_limits), set(holders(lower, upper))
        X, *limits = split_limits(rows[self.needed], self.variables, *given, earlier)
        # As a categorical, the groups would seem to have been given an order.
        coded = [name for name in self.categorical if name != self.groups]
        X = X.astype(dict.fromkeys(coded, "category")) if coded else X
        X = X[list(dict.fromkeys([*self.variables, *self.covariates, *holders(*limits)]))]
        if design := [name for name in self.design if name in rows and name not in X]:
            X = X.join(rows[design])
        X.attrs = {"value_labels": no_answers(frame.attrs.get("value_labels", {}))}
        X.attrs["disordered"] = frame.attrs.get("disordered", {})
        return Rows(X, self._outcome(rows[target]) if target else None, *limits)

    def _with_answers(self, frame: pd.DataFrame, names: Sequence[str | None]) -> pd.DataFrame:
        """Put the columns of answers in words on the fit's scales, whichever answers this frame happens to have."""
        placed = {}
        for name, values in each_column(frame, filter(names.__contains__, self.scales)):
            scale = self.scales[name]
            places = checked_places(values, scale)
            answers = pd.Categorical.from_codes(places, scale, ordered=True)
            placed[name] = np.where(places < 0, np.nan, places + 1) if name in self.scored else answers
        return with_columns(frame, placed)

    def _outcome(self, column: pd.DataFrame) -> pd.Series:
        if self.classifies:
            return column.iloc[:, 0]
        source = Source(column, list(column.columns))
        values = source.number_column(0)
        if not self.log_target:
            return pd.Series(values, column.index, name=self.target)
        return pd.Series(logarithm(values, source, 0), column.index, name=f"log({self.target})")

    def beside_identifiers(self, frame: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
        """Return a row of results for each of the frame's, behind its identifiers or else its number."""
        numbers = frame.index + 1
        labels = frame[self.identifiers].set_axis(numbers)
        labels = labels if self.identifiers else pd.DataFrame({"row": numbers}, numbers)
        return pd.concat([labels, results.reindex(numbers)], axis=1)


def holders(*limits: Limits) -> list[str]:
    """Return the columns that hold limits."""
    return [limit for side in limits for limit in side.values() if isinstance(limit, str)]


def _require_numbers(frame: pd.DataFrame, names: Sequence[str], variables: set[str]) -> None:
    for name, values in each_column(frame, names):
        if values.dtype.kind in "mM":
            raise ValueError(f"Column {name!r} holds dates or durations, not numbers.")
        if name not in variables and values.dtype == object and (typed := [*filter(parse_censored, values)]):
            raise ValueError(
                f"Column {name!r} has {listing(typed[:1])}, but only a modelled variable can be censored, not an "
                "outcome, a covariate or a limit. Type a number there, or mark it as missing with --missing."
            )
