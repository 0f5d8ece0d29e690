"""What the user says each column means."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import combinations
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np

from bayesfa.data.limits import Limit
from bayesfa.data.source import listing
from bayesfa.data.survey import Survey, SurveyColumns

MOST_VARIABLES = 200_000

Column = str | int
Columns = Column | Iterable[Column] | None
Missing = float | str | Iterable[float | str] | Mapping[Any, Any] | None


@dataclass(frozen=True)
class Roles:
    """The estimators' column parameters, as given: names or positions, not yet checked."""

    covariates: Columns = None
    ordinal: Columns = "auto"
    lower_limits: Mapping[Any, float | str] | None = None
    upper_limits: Mapping[Any, float | str] | None = None
    log_transform: Columns = None
    center: bool = True
    missing: Missing = None
    keep_codes: bool = False
    drops_derived: bool = True  # whether a copy or a total of other columns is left out
    detected_levels: int = 4  # the most that whole numbers may have for ordinal="auto" to take them
    variables: Columns = None  # if given, columns with no role are ignored
    groups: Column | None = None
    survey: Survey | None = None
    observed: bool = (
        False  # whether ordinal="auto" takes levels as they are observed, with nothing latent behind them
    )
    classifies: bool = False  # whether the outcome is one of two classes
    pos_label: Any = None
    drop_uniform_rows: bool = False
    ratings: list[int] | None = None  # where the rating items are, if earlier rows have shown it

    @property
    def detects_ordinal(self) -> bool:
        """Whether ordinal columns are to be found from the data."""
        return _is_keyword(self.ordinal, "auto")


@dataclass(frozen=True)
class Assignment:
    """Roles checked against a table's columns. Everything is a position in that table."""

    variables: list[int]
    covariates: list[int]
    ordinal: list[int]
    logged: list[int]
    limits: list[Limit]
    groups: int | None = None
    survey: SurveyColumns | None = None

    @property
    def unassigned(self) -> list[int]:
        """The variables that have no role, and so may turn out to be ordinal."""
        taken = {*self.ordinal, *self.logged, *(limit.position for limit in self.limits)}
        return [position for position in self.variables if position not in taken]


def assign_roles(roles: Roles, columns: list[str]) -> Assignment:
    """Find the columns that the roles name. "all" means every variable whose other roles allow it."""
    for name in ("center", "drop_uniform_rows"):
        if not isinstance(getattr(roles, name), bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {getattr(roles, name)!r}.")
    places = {name: position for position, name in enumerate(columns)}
    all_ordinal, all_logged = _is_keyword(roles.ordinal, "all"), _is_keyword(roles.log_transform, "all")
    covariates = find_columns(roles.covariates, places, "covariates")
    ordinal = find_columns(None if all_ordinal or roles.detects_ordinal else roles.ordinal, places, "ordinal")
    logged = find_columns(None if all_logged else roles.log_transform, places, "log_transform")
    limits = [
        *_read_limits(roles.lower_limits, places, "lower_limits", side=-1),
        *_read_limits(roles.upper_limits, places, "upper_limits", side=1),
    ]
    limited = {limit.position for limit in limits}
    holders = {limit.holder for limit in limits if limit.holder is not None}
    groups = None if roles.groups is None else find_column(roles.groups, places, "groups")
    survey = _find_survey(roles.survey, places)
    unmodelled = {*holders, *covariates, groups, *(survey.positions if survey else ())}
    variables = [position for position in range(len(columns)) if position not in unmodelled]
    if roles.variables is not None:
        variables = sorted(find_columns(roles.variables, places, "model"))
        for role, taken in (
            ("a covariate", covariates),
            ("a column of limits", holders),
            ("the groups", [groups]),
        ):
            _refuse_clash(set(variables).intersection(taken), "an item", role, columns)
        ignored = set(range(len(columns))) - set(variables) - unmodelled
        ordinal, logged = ([j for j in own if j not in ignored] for own in (ordinal, logged))
        limits = [limit for limit in limits if limit.position not in ignored]
    if len(variables) > MOST_VARIABLES:
        raise ValueError(f"There are {len(variables):,} variables, and the limit is {MOST_VARIABLES:,}.")
    if all_ordinal:
        ordinal = sorted(set(variables) - limited - set(logged))
    if all_logged:
        logged = sorted(set(variables) - set(() if all_ordinal else ordinal))

    exclusive = {
        "a covariate": set(covariates),
        "ordinal": set(ordinal),
        "censored": limited,
        "a column of limits": holders,
        "the groups": set() if groups is None else {groups},
    }
    if survey is not None:
        _refuse_clash(
            {*ordinal, *limited}.intersection(survey.positions), "modelled", "in the survey design", columns
        )
        logged = [j for j in logged if j in covariates or j not in survey.positions]
    for first, second in combinations(exclusive, 2):
        _refuse_clash(exclusive[first] & exclusive[second], first, second, columns)
    for role in ("ordinal", "a column of limits"):
        _refuse_clash(exclusive[role].intersection(logged), role, "log-transformed", columns)
    return Assignment(variables, covariates, sorted(ordinal), sorted(logged), limits, groups, survey)


def find_column(column: Any, places: Mapping[str, int], parameter: str) -> int:
    """Return the position of a column that is given by name or position."""
    if isinstance(column, str):
        if column in places:
            return places[column]
        close = get_close_matches(column, places, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(places)}."
        raise ValueError(f"{parameter} names {column!r}, which is not a column. {hint}")
    if isinstance(column, bool) or not isinstance(column, Integral):
        raise ValueError(f"{parameter} takes column names or positions, not {column!r}.")
    if not -len(places) <= int(column) < len(places):
        raise ValueError(f"{parameter} names position {column}, but there are only {len(places)} columns.")
    return int(column) % len(places)


def _find_survey(survey: Any, places: Mapping[str, int]) -> SurveyColumns | None:
    if survey is None:
        return None
    if not isinstance(survey, Survey):
        raise ValueError(
            f"survey must be a bayesfa.Survey, as in Survey('weight'), not {type(survey).__name__}."
        )
    others = (
        None if own is None else find_column(own, places, "survey")
        for own in (survey.strata, survey.clusters)
    )
    return SurveyColumns(find_column(survey.weights, places, "survey"), *others)


def _is_keyword(given: Any, keyword: str) -> bool:
    return isinstance(given, str) and given == keyword


def find_columns(given: Any, places: Mapping[str, int], parameter: str) -> list[int]:
    """Return the positions of one column, several or none."""
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    positions = [find_column(column, places, parameter) for column in given]
    # A set's order changes from run to run, and the draws for one seed would change with it.
    return sorted(set(positions)) if isinstance(given, set | frozenset) else list(dict.fromkeys(positions))


def _read_limits(given: Any, places: Mapping[str, int], parameter: str, side: int) -> list[Limit]:
    if given is None:
        return []
    if not hasattr(given, "items"):
        raise ValueError(f"{parameter} must map columns to limits, as in {{'lead': 0.07}}, not be {given!r}.")
    limits: dict[int, Limit] = {}
    for column, bound in given.items():
        position = find_column(column, places, parameter)
        if position in limits:
            raise ValueError(f"{parameter} gives column {column!r} two limits.")
        if isinstance(bound, str):
            limits[position] = Limit(position, side, holder=find_column(bound, places, parameter))
        elif isinstance(bound, Real) and isfinite(bound):
            limits[position] = Limit(position, side, float(bound))
        else:
            raise ValueError(
                f"{parameter} gives {bound!r} for column {column!r}. A limit is a finite number, or the name "
                "of a column that holds one for each row."
            )
    return list(limits.values())


def _refuse_clash(positions: set[int], first: str, second: str, columns: list[str]) -> None:
    if positions:
        names = listing(columns[position] for position in sorted(positions))
        raise ValueError(f"A column cannot be both {first} and {second}: {names}.")
