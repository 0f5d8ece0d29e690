"""lavaan's model syntax, read into one statement for each parameter that the text names."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

from bayesfa.model.confirmatory.expressions import Definition, read_expression
from bayesfa.model.confirmatory.tokens import (
    OPERATORS,
    Cursor,
    ModelError,
    Token,
    quote,
    shown,
    split_formulas,
)

_NAMES = ("name", "quoted")
_LARGEST = 1e50
MOST_ENTRIES = 6000  # parameters in a group; the sampler's metric is their square

Modifier = float | str
"""A fixed value, NaN for a parameter that is freed, or a label."""


@dataclass(frozen=True)
class Statement:
    """One parameter. An intercept has the operator "~1" and no right side.

    Each of `modifiers` has one member for all groups, or one for each.
    """

    lhs: str
    op: str
    rhs: str
    line: int = 0
    modifiers: tuple[tuple[Modifier, ...], ...] = ()

    @property
    def key(self) -> tuple[str, ...]:
        """What two statements about the same parameter have in common."""
        if self.op == "~~":
            return ("~~", *sorted((self.lhs, self.rhs)))
        return ("~", self.rhs, self.lhs) if self.op == "=~" else (self.op, self.lhs, self.rhs)

    @property
    def varies_by_group(self) -> bool:
        """Whether a modifier treats the groups differently, which overrides `equal`. c(NA, NA) does not."""
        return any(len(set(map(repr, modifier))) > 1 for modifier in self.modifiers)

    def __str__(self) -> str:
        return f"{self.lhs} ~ 1" if self.op == "~1" else f"{self.lhs} {self.op} {self.rhs}"


@dataclass(frozen=True)
class Formulas:
    """A model as it was written. Names are listed in the order of their first appearance."""

    statements: tuple[Statement, ...]
    definitions: tuple[Definition, ...]

    @cached_property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(s.lhs for s in self.statements if s.op == "=~"))

    @cached_property
    def items(self) -> list[str]:
        """The columns that measure a factor."""
        return self._others("=~", self.factors)

    @cached_property
    def covariates(self) -> list[str]:
        """The columns that only predict."""
        return self._others("~", [*self.factors, *self.items])

    def meaning(self, groups: Sequence[object]) -> set[tuple[str, frozenset[object]]]:
        """Return what the modifiers say of each group, if their members are for the groups in this order.

        A label only ties parameters together, unless a definition calls it by its name.
        """
        called = {label for definition in self.definitions for label in definition.labels}
        places: dict[tuple[str, bool], set[object]] = {}
        for statement in self.statements:
            for modifier in statement.modifiers:
                for group, member in zip(groups, cycle(modifier)):
                    is_named = member in called or not isinstance(member, str)
                    places.setdefault((repr(member), is_named), set()).add((statement.key, group))
        return {(name if is_named else "", frozenset(where)) for (name, is_named), where in places.items()}

    def _others(self, op: str, taken: Iterable[str]) -> list[str]:
        known = set(taken)
        return list(dict.fromkeys(s.rhs for s in self.statements if s.op == op and s.rhs not in known))


def model_text(model: Any) -> str:
    """Return a model, given as text or as a mapping from factors to their items, as text."""
    if isinstance(model, str):
        return model
    if not isinstance(model, Mapping):
        raise ModelError(
            "model must be text in lavaan's syntax, or a mapping from each factor to its items, "
            f"not {type(model).__name__}."
        )
    lines = []
    for factor, items in model.items():
        names = [] if isinstance(items, str) or not isinstance(items, Iterable) else list(items)
        if not names:
            raise ModelError(f"The factor {shown(factor)} needs a list of items, not {shown(items)}.")
        # A position stands for the name that an array's column gets.
        words = (quote(name if isinstance(name, str) else f"x{name}") for name in names)
        lines.append(f"{quote(str(factor))} =~ {' + '.join(words)}")
    return "\n".join(lines)


def parse_model(text: str) -> Formulas:
    """Read model text. Statements that name one parameter twice are merged."""
    statements: dict[tuple[str, ...], Statement] = {}
    definitions = []
    for tokens in split_formulas(text):
        if len(tokens) > 1 and tokens[1].kind == ":=":
            definitions.append(_definition(tokens))
            continue
        for new in _formula(Cursor(tokens)):
            old = statements.setdefault(new.key, new)
            check_entries(len(statements))
            if old.op != new.op:
                raise ModelError(f"{shown(new)} is the same path as {shown(old)}.", new.line)
            if old is not new and new.modifiers:
                statements[new.key] = replace(old, line=new.line, modifiers=old.modifiers + new.modifiers)
    return Formulas(tuple(statements.values()), tuple(definitions))


def check_entries(count: int) -> None:
    """Refuse a model as soon as it is seen to be too large."""
    if count > MOST_ENTRIES:
        raise ModelError(
            f"The model has more than {MOST_ENTRIES:,} parameters in a group, which is the limit."
        )


def _definition(tokens: list[Token]) -> Definition:
    cursor = Cursor(tokens)
    name = cursor.expect("a name", *_NAMES)
    cursor.accept(":=")
    steps = read_expression(cursor)
    cursor.expect("an arithmetic operator", "end")
    return Definition(name.text, "".join(token.text for token in tokens[2:]), tuple(steps), name.line)


def _formula(cursor: Cursor) -> Iterator[Statement]:
    _refuse_function(cursor)
    left = [cursor.expect("a name", *_NAMES)]
    while cursor.accept("+"):
        left.append(cursor.expect("a name", *_NAMES))
    op = cursor.expect("=~, ~~, ~ or :=", *OPERATORS[:3]).kind
    terms = [_term(cursor, op)]
    while cursor.accept("+"):
        terms.append(_term(cursor, op))
    if cursor.peek().kind == "-":
        cause = "Terms are joined by +. A name with a hyphen goes in backticks, as in `item-1`."
        raise ModelError(cause, cursor.peek().line)
    if cursor.peek().kind in OPERATORS:
        cause = "A formula has one operator. Is there a stray + before it, or a missing line break?"
        raise ModelError(cause, cursor.peek().line)
    cursor.expect("+", "end")
    return (replace(term, lhs=name.text) for name in left for term in terms)


def _term(cursor: Cursor, op: str) -> Statement:
    modifiers = []
    while _is_modifier(cursor):
        modifiers.append(_modifier(cursor))
        cursor.expect("*", "*")
    token = cursor.peek()
    if op == "~" and token.kind == "number" and token.text in ("0", "1"):
        cursor.accept("number")
        return Statement("", "~1", "", token.line, (*modifiers, *[(0.0,)] * (token.text == "0")))
    return Statement("", op, cursor.expect("a name", *_NAMES).text, token.line, tuple(modifiers))


def _is_modifier(cursor: Cursor) -> bool:
    return cursor.peek().kind in ("-", "(") or (
        cursor.peek().kind != "+" and cursor.peek(1).kind in ("*", "(")
    )


def _refuse_function(cursor: Cursor) -> None:
    token = cursor.peek()
    if token.kind in _NAMES and cursor.peek(1).kind == "(":
        cause = f"{shown(token.text + '()')} is not supported. A modifier is a number, NA, a label or c(...)."
        raise ModelError(cause, token.line)


def _modifier(cursor: Cursor) -> tuple[Modifier, ...]:
    if cursor.peek().text == "c" and cursor.peek(1).kind == "(":
        cursor.accept(*_NAMES)
    if not cursor.accept("("):
        return (_member(cursor),)
    members = [_member(cursor)]
    while cursor.accept(","):
        members.append(_member(cursor))
    cursor.expect("',' or ')'", ")")
    return tuple(members)


def _member(cursor: Cursor) -> Modifier:
    _refuse_function(cursor)
    sign = -1.0 if cursor.accept("-") else 1.0
    if sign > 0 and (token := cursor.accept(*_NAMES)):
        return math.nan if token[:2] == ("name", "NA") else token.text
    token = cursor.expect("a number" if sign < 0 else "a number, NA or a label", "number")
    value = float(token.text)
    if value and not 1 / _LARGEST < value < _LARGEST:
        raise ModelError(f"The value {shown(token.text)} is out of range.", token.line)
    return sign * value
