"""What a fit remembers about its columns, so that every later table is read the same way."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Bools, Floats, Ints
from bayesfa.data.completion import fill_missing
from bayesfa.data.covariates import Covariate, design_matrix
from bayesfa.data.gaps import GapModel
from bayesfa.data.grouping import Grouping
from bayesfa.data.limits import Limit, censor, logarithm
from bayesfa.data.missing import Codes, read_codes
from bayesfa.data.ordinals import Ordinal
from bayesfa.data.outcome import encode_classes, outcome_cells
from bayesfa.data.ranges import Ranges
from bayesfa.data.roles import Missing, Roles
from bayesfa.data.screening import Columns, check_new
from bayesfa.data.source import Label, Source, as_source, listing
from bayesfa.data.survey import SurveyColumns
from bayesfa.data.table import Table
from bayesfa.data.uniform import UniformRows
from bayesfa.dialect import either

LENIENCY = 10.0
"""For a column that is logged or censored, and for a chunk, which has seen only some of a tail."""


@dataclass(frozen=True)
class Schema:
    """The columns of a fit and their coding. It holds no data rows.

    Attributes
    ----------
    columns : list of str
        All of X's columns, which are x0, x1 and so on unless `named`.
    named : bool
        Whether X was a frame with text for its column names.
    positions : list of int
        Where the modelled variables are in X.
    outcome : str or None
        The name of a regression's outcome, which follows the variables in every `Table`.
    center : bool
        Whether the design starts with an intercept.
    codes : Codes
        What stands for a missing cell.
    ranges : Ranges or None
        Those of the numeric variables and covariates in the fitted rows, which new rows are checked against.
    derived : dict
        From each variable that is left out as a copy or a total to those that it was made from.
    notes : list of str
        What was assumed about the data.
    selective : bool
        Whether the variables were chosen by name, so that later frames need only the columns that are used.
    survey, gaps, classes
        Where a sampling design is; how covariates are imputed; and a binary outcome's two values, of which
        effects are for the second. Each may be None.
    uniform : UniformRows
    """

    columns: list[str]
    named: bool
    positions: list[int]
    outcome: str | None = None
    center: bool = True
    covariate_codings: list[Covariate] = field(default_factory=list)
    ordinal_codings: list[Ordinal] = field(default_factory=list)
    log_positions: list[int] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)
    codes: Codes = field(default_factory=Codes)
    ranges: Ranges | None = field(default=None, compare=False)
    derived: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    grouping: Grouping | None = None
    selective: bool = False
    survey: SurveyColumns | None = None
    gaps: GapModel | None = field(default=None, compare=False)
    classes: list[Label] | None = None
    uniform: UniformRows = field(default_factory=UniformRows, compare=False)

    def __post_init__(self) -> None:
        if len(self.positions) + (self.outcome is not None) < 2:
            raise ValueError(
                f"A factor model needs at least two variables, but {either('X has n_features=', 'the table has ')}"
                f"{len(self.positions)}, not counting covariates and columns of limits."
            )
        if repeated := [term for term, count in Counter(self.terms).items() if count > 1]:
            raise ValueError(
                f"Two terms of the mean would be named {listing(repeated)}. Rename the covariate."
            )

    @cached_property
    def variables(self) -> list[str]:
        """The names of X's modelled columns. The outcome is not among them."""
        return [self.columns[position] for position in self.positions]

    @property
    def covariates(self) -> list[str]:
        """The names of the columns that are adjusted for."""
        return [covariate.name for covariate in self.covariate_codings]

    @property
    def terms(self) -> list[str]:
        """The names of the design's columns."""
        coded = [term for covariate in self.covariate_codings for term in covariate.terms]
        return ["intercept", *coded] if self.center else coded

    @property
    def categories(self) -> dict[str, list[Label]]:
        """Those of each covariate that has them, and of the groups."""
        coded = {
            coding.name: coding.categories
            for coding in self.covariate_codings
            if coding.categories is not None
        }
        return coded if self.grouping is None else coded | {self.grouping.name: self.grouping.labels}

    @property
    def ordinal(self) -> dict[str, list[Label]]:
        """Each ordinal variable's labels, lowest first. A column with one level is just a constant."""
        codings = (coding for coding in self.ordinal_codings if len(coding.labels) > 1 and not coding.scored)
        return {self.columns[coding.position]: coding.labels for coding in codings}

    @cached_property
    def levels(self) -> Ints:
        """The number of levels of each variable and the outcome, and zero for those that are continuous."""
        ordinal = self.ordinal
        counts = [len(ordinal.get(name, ())) for name in self.variables]
        return np.array(counts + [len(self.classes or ())] * (self.outcome is not None), dtype=np.intp)

    @property
    def logged(self) -> list[str]:
        """The variables that are modelled on the log scale. A logged covariate shows in `terms` instead."""
        return [self.columns[position] for position in self.log_positions]

    @property
    def lower_limits(self) -> dict[str, float | str]:
        """Each variable's lower limit, or the name of the column that holds it."""
        return self._limits_by_name(-1)

    @property
    def upper_limits(self) -> dict[str, float | str]:
        """Each variable's upper limit, or the name of the column that holds it."""
        return self._limits_by_name(1)

    def with_codes(self, missing: Missing, keep_codes: bool) -> "Schema":
        """Return the schema for new rows, given an estimator's present `missing` and `keep_codes`."""
        roles = Roles(missing=missing, keep_codes=keep_codes)
        return replace(self, codes=read_codes(roles, self.columns, self.outcome))

    def plain_values(self, X: Any) -> Floats | None:
        """Return X as it is, checked and with no outcome, if none of its columns has a role."""
        return self._checked_values(self.read(X), False) if self._is_plain else None

    def encode(self, X: Any, y: Any = None, *, screened: bool = False, fill: bool = True) -> Table:
        """Check some rows and put them in the model's form. The outcome is missing if `y` is None.

        The rows that the schema was learned from are `screened` already. Without `fill`, any covariate may have
        gaps, and they stay NaN.
        """
        source = self.read(X)
        numbers = self._checked_values(source, screened)
        if self._is_plain and self.outcome is None and not self.derived:
            return Table(numbers, design_matrix(source, [], self.center), self.levels)
        values = self._variable_values(source, numbers)
        if self.outcome is not None:
            values[:, -1] = np.nan if y is None else self.read_outcome(y, source)
        side = censor(values, source, self.limits, self._places)
        for position in self.log_positions:
            place = self._places[position]
            values[:, place] = logarithm(values[:, place], source, position)
        for name in self.derived:  # as a constant, it takes no part
            column = values[:, self.variables.index(name)]
            if (seen := ~np.isnan(column)).any():
                column[seen] = column[seen].mean()
        groups = None if self.grouping is None else self.grouping.encode(source)
        imputed = [] if self.gaps is None else [self.terms[term] for term in self.gaps.terms]
        design = design_matrix(source, self.covariate_codings, self.center, imputed if fill else self.terms)
        table = Table(values, design, self.levels, side, groups)
        return self.gaps.fill(table) if fill and self.gaps is not None else table

    def outcome_cells(self, y: Any, source: Source) -> Source:
        """Return the outcome of some rows as it was given, but that any code is missing."""
        return self.codes.blank(outcome_cells(y, source, str(self.outcome)), [str(self.outcome)])

    def read_outcome(self, y: Any, source: Source) -> Floats:
        """Return the outcome of some rows as numbers."""
        cells = self.outcome_cells(y, source)
        return cells.number_column(0) if self.classes is None else encode_classes(cells, self.classes)

    def fill(self, X: Any, values: Floats) -> Any:
        """Return a copy of X whose missing cells come from `values`, which is on the scale of a `Table`."""

        source = as_source(X)
        if self.survey is not None and len(source.columns) < len(self.columns):
            raise ValueError(
                "To fill in X, pass it with the columns of its survey design, which may be empty."
            )
        source = self.codes.blank(source, source.columns) if self._is_rearranged(source) else self.read(X)
        modelled = [position for position in self.positions if self.columns[position] not in self.derived]
        found = {
            source.columns.index(self.columns[j]) if self._is_rearranged(source) else j: j for j in modelled
        }

        def filler(position: int, rows: Bools, rounded: bool) -> Any:
            return self._restore(found[position], values[rows, self._places[found[position]]], rounded)

        return fill_missing(X, source, list(found), filler)

    def decode(self, values: Floats) -> Any:
        """Return the values of a `Table` as a pandas frame in the data's own units and labels."""
        columns = {
            self.columns[position]: self._restore(position, values[:, place])
            for position, place in self._places.items()
        }
        if self.outcome is not None:
            outcome = values[:, len(self.positions)]
            columns[self.outcome] = (
                outcome if self.classes is None else np.array(self.classes)[outcome.astype(int)]
            )
        return pd.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as plain values that JSON can hold."""
        arrays = {
            "ranges": self.ranges and self.ranges.to_lists(),
            "gaps": self.gaps and self.gaps.to_lists(),
        }
        return asdict(replace(self, ranges=None, gaps=None)) | arrays

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Schema":
        """Rebuild a schema from the result of `to_dict`."""
        parts = {"covariate_codings": Covariate, "ordinal_codings": Ordinal, "limits": Limit}
        rebuilt: dict[str, Any] = {
            name: [kind(**part) for part in fields[name]] for name, kind in parts.items()
        }
        rebuilt["codes"] = Codes(**fields.get("codes", {}))
        rebuilt["uniform"] = UniformRows(**fields.get("uniform", {}))
        rebuilt["ranges"] = Ranges.from_lists(fields["ranges"]) if fields.get("ranges") else None
        rebuilt["grouping"] = fields.get("grouping") and Grouping(**fields["grouping"])
        rebuilt["survey"] = fields.get("survey") and SurveyColumns(**fields["survey"])
        rebuilt["gaps"] = fields.get("gaps") and GapModel.from_lists(fields["gaps"])
        return cls(**(fields | rebuilt))

    @cached_property
    def _is_plain(self) -> bool:
        roles = self.covariate_codings or self.ordinal_codings or self.log_positions or self.limits
        return not roles and len(self.positions) == len(self.columns)

    @cached_property
    def _places(self) -> dict[int, int]:
        """From a position in X to one among the variables."""
        return {position: place for place, position in enumerate(self.positions)}

    @cached_property
    def _ordinals(self) -> dict[int, Ordinal]:
        return {coding.position: coding for coding in self.ordinal_codings}

    def _is_rearranged(self, source: Source) -> bool:
        """Tell whether a frame has other columns than the fitted one, and may, as the model chose its own."""
        return self.selective and self.named and source.names not in (None, self.columns)

    def read(self, X: Any) -> Source:
        """Return rows with the fit's columns, and with its codes missing."""
        source = as_source(X)
        if self._is_rearranged(source):
            roles: list[Covariate | Grouping] = [*self.covariate_codings, *filter(None, [self.grouping])]
            holders = (limit.holder for limit in self.limits if limit.holder is not None)
            used = (self.columns[j] for j in [*self.positions, *(own.position for own in roles), *holders])
            if lacking := [name for name in used if name not in source.columns]:
                raise ValueError(f"X lacks columns that the model uses: {listing(lacking)}.")
            frame = pd.DataFrame(source.data, columns=source.names).reindex(columns=self.columns)
            source = Source(frame, self.columns)
        elif self.survey is not None:
            source = self.survey.restore(source, self.columns)
        source.check_columns(self.columns, self.named)
        return self.codes.blank(source, self.columns)

    @cached_property
    def numeric_positions(self) -> list[int]:
        """Where the variables that are given as numbers are in X, followed by such covariates."""
        worded = {position for position, coding in self._ordinals.items() if coding.scale is not None}
        covariates = [coding.position for coding in self.covariate_codings if coding.categories is None]
        return [position for position in self.positions if position not in worded] + covariates

    @cached_property
    def _numeric_columns(self) -> tuple[list[int] | None, list[str], Floats]:
        """Their positions unless they are all of X, their names, and their leniency."""
        skewed = [
            *self.log_positions,
            *(coding.position for coding in self.covariate_codings if coding.logged),
        ]
        skewed += [limit.position for limit in self.limits]
        return (
            None if self.numeric_positions == list(range(len(self.columns))) else self.numeric_positions,
            [self.columns[position] for position in self.numeric_positions],
            np.where(np.isin(self.numeric_positions, skewed), LENIENCY, 1.0),
        )

    def numeric_columns(self, source: Source) -> Columns:
        """Return the variables and covariates that are given as numbers."""
        positions, names, leniency = self._numeric_columns
        return Columns(source.floats(positions), self.numeric_positions, names, source, leniency)

    def answers(self, source: Source, numbers: Floats, among: Iterable[int]) -> dict[int, Floats]:
        """Return some variables as numbers, given the `numeric_columns`. Ordered categories count from one."""
        places = {position: place for place, position in enumerate(self.numeric_positions)}

        def ranks(coding: Ordinal) -> Floats:
            levels = np.nan_to_num(coding.encode(source), nan=-1).astype(np.intp)
            return np.array([*((coding.scale or []).index(seen) + 1 for seen in coding.labels), np.nan])[
                levels
            ]

        return {j: numbers[:, places[j]] if j in places else ranks(self._ordinals[j]) for j in among}

    def _checked_values(self, source: Source, screened: bool) -> Floats:
        columns = self.numeric_columns(source)
        if not screened and self.numeric_positions:
            check_new(columns, self.ranges, self.codes.keep)
        return columns.values

    def _variable_values(self, source: Source, numbers: Floats) -> Floats:
        """Return a new array of the variables, with room for the outcome."""
        values = np.empty((len(source), len(self.levels)))
        places = [self._places[position] for position in self.numeric_positions if position in self._places]
        values[:, places if len(places) < len(self.positions) else slice(len(places))] = numbers[
            :, : len(places)
        ]
        labelled = {
            j for j, coding in self._ordinals.items() if coding.scale is not None or not coding.labels
        }
        for position, coding in self._ordinals.items():
            cells = values[:, self._places[position]]
            cells[:] = coding.encode(source) if position in labelled else coding.encode_numbers(cells)
        return values

    def _restore(self, position: int, cells: Floats, rounded: bool = False) -> Any:
        if position in self._ordinals:
            return self._ordinals[position].decode(cells, rounded=rounded)
        return np.exp(cells) if position in self.log_positions else cells

    def _limits_by_name(self, side: int) -> dict[str, float | str]:
        return {
            self.columns[limit.position]: limit.value if limit.holder is None else self.columns[limit.holder]
            for limit in self.limits
            if limit.side == side
        }
