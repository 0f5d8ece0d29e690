"""From statements to a parameter table, with lavaan's defaults for what the text leaves unsaid."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice

import numpy as np

from bayesfa.arrays import Floats, Ints
from bayesfa.dialect import setting
from bayesfa.model.confirmatory.syntax import MOST_ENTRIES, Formulas, Statement, check_entries, parse_model
from bayesfa.model.confirmatory.table import COVARIANCE, FIXED, MEAN, PATH, ParameterTable
from bayesfa.model.confirmatory.tokens import ModelError, nearest, shown
from bayesfa.wording import counted

SHAREABLE = ("loadings", "intercepts", "residuals")
_FREE = math.nan


@dataclass(frozen=True)
class Conventions:
    """The options that add to a model's text, named as the estimator's parameters are."""

    orthogonal: bool = False
    std_lv: bool = False
    cross_loadings: bool = False
    equal: tuple[str, ...] = ()
    free: tuple[str, ...] = ()
    approximate: bool = False  # whether there is a tolerance


@dataclass(frozen=True)
class Layout:
    """What the data add to a model's text.

    `covariates` maps each one to its terms in the design. Those in `adjusted` enter every variable's mean.
    `levels` has the ordinal variables.
    """

    variables: Sequence[str]
    covariates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    adjusted: Sequence[str] = ()
    levels: Mapping[str, int] = field(default_factory=dict)
    n_groups: int = 1


@dataclass
class _Line:
    """A parameter, with its value in the first group and in later ones unless the text gives another."""

    statement: Statement
    first: float = _FREE
    later: float = _FREE
    family: str = ""
    cross: bool = False
    total: bool = False


def build_table(formulas: Formulas, layout: Layout, conventions: Conventions) -> ParameterTable:
    """Return the table of a model that has passed `check_formulas`."""
    lines = list_parameters(formulas, layout, conventions)
    exempt = _exemptions(conventions.free, lines)
    for line in lines:
        if line.family == "loadings" and line.family in conventions.equal and line.statement.key in exempt:
            line.later = _FREE  # even a marker, as the equal loadings carry the first group's unit over
    invariant = [line.family in conventions.equal and line.statement.key not in exempt for line in lines]
    _scale_ordinals(lines, invariant, layout, conventions)
    value, parameter, labels = _constrain(lines, invariant, layout.n_groups)
    nodes = {name: node for node, name in enumerate([*layout.variables, *formulas.factors])}
    terms = ["intercept", *(term for coded in layout.covariates.values() for term in coded)]
    places = np.array([_place(line.statement, nodes, terms) for line in lines], np.intp)
    kind, row, column = np.tile(places.T, layout.n_groups)
    flags = np.tile(
        [[line.total for line in lines], [line.cross for line in lines], invariant], layout.n_groups
    )
    names = [(line.statement.lhs, line.statement.op, line.statement.rhs) for line in lines]
    return ParameterTable(
        variables=list(layout.variables),
        factors=formulas.factors,
        terms=terms,
        levels=np.array([layout.levels.get(name, 0) for name in layout.variables], np.intp),
        shares_thresholds=bool(conventions.equal),
        n_groups=layout.n_groups,
        names=names,
        kind=kind,
        row=row,
        column=column,
        value=value,
        parameter=parameter,
        total=flags[0] & ~np.isnan(value),
        cross=flags[1],
        invariant=flags[2],
        labels=labels,
        definitions=formulas.definitions,
    )


def list_parameters(formulas: Formulas, layout: Layout, conventions: Conventions) -> list[_Line]:
    """Return one group's parameters, having refused too many without listing them all."""
    kinds = (kind(formulas, layout, conventions) for kind in (_paths, _covariances, _means))
    lines = list(islice(chain.from_iterable(kinds), MOST_ENTRIES + 1))
    check_entries(len(lines))
    return lines


def _place(statement: Statement, nodes: dict[str, int], terms: list[str]) -> tuple[int, int, int]:
    left = nodes[statement.lhs]
    if statement.op == "=~":
        return PATH, nodes[statement.rhs], left
    if statement.op == "~1":
        return MEAN, left, 0
    if statement.rhs not in nodes:
        return MEAN, left, terms.index(statement.rhs, 1)
    return PATH if statement.op == "~" else COVARIANCE, left, nodes[statement.rhs]


def _paths(formulas: Formulas, layout: Layout, conventions: Conventions) -> Iterator[_Line]:
    marked = set(formulas.factors if conventions.std_lv else ())
    for statement in formulas.statements:
        if statement.op == "=~":
            value = _FREE if statement.lhs in marked else 1.0
            marked.add(statement.lhs)
            yield _Line(statement, value, value, "loadings")
    if conventions.cross_loadings:
        written = {statement.key for statement in formulas.statements}
        for factor in _first_order(formulas):
            omitted = (Statement(factor, "=~", variable) for variable in layout.variables)
            yield from (_Line(s, family="loadings", cross=True) for s in omitted if s.key not in written)
    yield from (_Line(s) for s in formulas.statements if s.op == "~" and s.rhs in formulas.factors)


def _first_order(formulas: Formulas) -> list[str]:
    measured = {s.lhs for s in formulas.statements if s.op == "=~" and s.rhs not in formulas.factors}
    return [factor for factor in formulas.factors if factor in measured]


def _covariances(formulas: Formulas, layout: Layout, conventions: Conventions) -> Iterator[_Line]:
    written = {s.key: s for s in formulas.statements if s.op == "~~"}

    def take(left: str, right: str) -> Statement:
        default = Statement(left, "~~", right)
        return written.pop(default.key, default)

    loadings = [s for s in formulas.statements if s.op == "=~"]
    sizes, uses = Counter(s.lhs for s in loadings), Counter(s.rhs for s in loadings)
    alone = {s.rhs for s in loadings if sizes[s.lhs] == uses[s.rhs] == 1}
    for variable in layout.variables:
        statement = take(variable, variable)
        if variable in layout.levels:
            yield _Line(_unmodified(statement), 1.0, 1.0, "residuals")
        else:
            value = 0.0 if variable in alone and not statement.line else _FREE
            yield _Line(statement, value, value, "residuals")
    for factor in formulas.factors:
        value = 1.0 if conventions.std_lv else _FREE
        yield _Line(take(factor, factor), value, _FREE if "loadings" in conventions.equal else value)
    if not conventions.orthogonal:
        regressions = [s for s in formulas.statements if s.op == "~"]
        predicted, predictors = {s.lhs for s in regressions}, {s.rhs for s in regressions}
        tops = [factor for factor in formulas.factors if factor not in uses]
        exogenous = [factor for factor in tops if factor not in predicted]
        outcomes = [factor for factor in tops if factor in predicted - predictors]
        yield from (_Line(take(*pair)) for block in (exogenous, outcomes) for pair in combinations(block, 2))
    yield from map(_Line, written.values())


def _means(formulas: Formulas, layout: Layout, conventions: Conventions) -> Iterator[_Line]:
    written = {s.key: s for s in formulas.statements if s.op in ("~", "~1")}
    for name in [*layout.variables, *formulas.factors]:
        for covariate, terms in layout.covariates.items():
            statement = Statement(name, "~", covariate)
            if statement.key in written or (covariate in layout.adjusted and name not in formulas.factors):
                statement = written.get(statement.key, statement)
                if statement.modifiers and len(terms) > 1:
                    cause = f"{shown(covariate)} has several categories, so it can't take a value or a label."
                    raise ModelError(cause, statement.line)
                yield from (_Line(replace(statement, rhs=term)) for term in terms)
    compared = _first_order(formulas) if "intercepts" in conventions.equal else []
    for name in [*layout.variables, *formulas.factors]:
        statement = Statement(name, "~1", "")
        statement = written.get(statement.key, statement)
        if name not in formulas.factors:
            yield _Line(
                _unmodified(statement)
                if name in layout.levels and not _only_ties(statement, layout, conventions)
                else statement,
                family="intercepts",
            )
        elif statement.line:
            yield _Line(statement)
        elif name in compared:
            yield _Line(statement, first=0.0)


def _scale_ordinals(
    lines: list[_Line], invariant: list[bool], layout: Layout, conventions: Conventions
) -> None:
    """Give each ordinal variable a unit, after Wu and Estabrook (2016).

    Its whole variance is one. Groups that share anything share the thresholds, which then set the later groups'
    units, if there are two of them or the intercept is exactly shared too. Otherwise the residual variance is one
    in every group, as it is if the groups share it.
    """
    located = {
        line.statement.lhs
        for line, own in zip(lines, invariant, strict=True)
        if own and line.statement.op == "~1" and not conventions.approximate
    }
    for line, shared in zip(lines, invariant, strict=True):
        name = line.statement.lhs
        if line.family == "residuals" and name in layout.levels and not shared:
            if not conventions.equal:
                line.total = True
            elif layout.levels[name] > 2 or name in located:
                line.total, line.later = True, _FREE


def _only_ties(statement: Statement, layout: Layout, conventions: Conventions) -> bool:
    """Tell whether an ordinal variable's intercept is just tied or freed, group by group, on shared thresholds."""
    members = [member for modifier in statement.modifiers for member in modifier]
    unfixed = all(isinstance(member, str) or math.isnan(member) for member in members)
    return unfixed and bool(conventions.equal) and layout.levels[statement.lhs] > 2


def _unmodified(statement: Statement) -> Statement:
    if statement.modifiers:
        raise ModelError(
            f"{shown(statement)} can't be set or labelled: {shown(statement.lhs)} is ordinal, "
            "so its latent values have no location or scale of their own.",
            statement.line,
        )
    return statement


def _exemptions(free: Sequence[str], lines: list[_Line]) -> set[tuple[str, ...]]:
    known = {line.statement.key: str(line.statement) for line in lines if line.family}
    keys = set()
    for text in free:
        try:
            statements = parse_model(text).statements
        except ModelError:
            statements = ()
        if not statements or any(statement.key not in known for statement in statements):
            raise ModelError(
                f"{setting('free')} has {shown(text)}, which is not a loading, intercept or residual variance here."
                + nearest(text, (name.replace(" ", "") for name in known.values()))
            )
        keys |= {statement.key for statement in statements}
    return keys


def _modified(line: _Line, group: int, n_groups: int) -> tuple[float, list[str]]:
    """Return a parameter's value in one group, and its labels."""
    statement = line.statement
    for modifier in statement.modifiers:
        if len(modifier) not in (1, n_groups):
            cause = (
                f"{shown(statement)} has {len(modifier)} modifiers in c(), for {counted(n_groups, 'group')}."
            )
            raise ModelError(cause, statement.line)
    members = [modifier[group % len(modifier)] for modifier in statement.modifiers]
    values = [member for member in members if not isinstance(member, str)]
    if len(set(map(str, values))) > 1:
        raise ModelError(f"{shown(statement)} is given two different values.", statement.line)
    if values and values[0] < 0 and statement.op == "~~" and statement.lhs == statement.rhs:
        raise ModelError(f"The variance {shown(statement)} can't be negative.", statement.line)
    default = line.later if group else line.first
    return values[0] if values else default, [member for member in members if isinstance(member, str)]


def _constrain(
    lines: list[_Line], invariant: list[bool], n_groups: int
) -> tuple[Floats, Ints, dict[str, int]]:
    """Return each entry's value and parameter, and the first entry that has each label."""
    size = len(lines)
    from scipy.cluster.hierarchy import DisjointSet

    values, labels, equal = np.empty(size * n_groups), dict[str, int](), DisjointSet(range(size * n_groups))
    for entry in range(size * n_groups):
        group, place = divmod(entry, size)
        values[entry], own = _modified(lines[place], group, n_groups)
        for label in own:
            equal.merge(entry, labels.setdefault(label, entry))
        if invariant[place] and not lines[place].statement.varies_by_group:
            equal.merge(entry, place)
    parameter = np.array([equal[entry] for entry in range(len(values))], np.intp)
    settled: dict[int, float] = {}
    for entry in np.flatnonzero(~np.isnan(values)).tolist():
        if settled.setdefault(parameter[entry], values[entry]) != values[entry]:
            statement = lines[entry % size].statement
            cause = f"{shown(statement)} shares a label with a parameter that is fixed at another value."
            raise ModelError(cause, statement.line)
    values = np.array([settled.get(number, _FREE) for number in parameter])
    return values, np.where(np.isnan(values), parameter, FIXED), labels
