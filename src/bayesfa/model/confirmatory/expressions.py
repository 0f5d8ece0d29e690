"""The arithmetic of defined quantities (:=). It is read into postfix steps, and never run as code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bayesfa.arrays import Floats
from bayesfa.model.confirmatory.tokens import Cursor, ModelError, shown
from bayesfa.wording import joined

_DEEPEST = 40
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "abs": np.abs,
    "pnorm": ndtr,
    "qnorm": ndtri,
}
_BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}

Step = tuple[str, str]
"""A kind ("number", "label", "function", "negate" or "binary"), and its text."""


@dataclass(frozen=True)
class Definition:
    """A quantity that is worked out from labelled parameters in each draw."""

    name: str
    text: str
    steps: tuple[Step, ...]
    line: int

    @property
    def labels(self) -> list[str]:
        return [text for kind, text in self.steps if kind == "label"]

    def evaluate(self, values: Mapping[str, Floats]) -> Floats:
        """Return the quantity, which is NaN in draws where it is undefined."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for kind, text in self.steps:
                if kind == "binary":
                    right = stack.pop()
                    stack.append(_BINARY[text](stack.pop(), right))
                elif kind == "function":
                    stack.append(_FUNCTIONS[text](stack.pop()))
                elif kind == "negate":
                    stack.append(-stack.pop())
                else:
                    stack.append(values[text] if kind == "label" else float(text))
        return np.asarray(stack[0], float)


def read_expression(cursor: Cursor, depth: int = 0) -> list[Step]:
    """Read a sum of products, with R's precedence."""
    steps = _product(cursor, depth)
    while sign := cursor.accept("+", "-"):
        steps += [*_product(cursor, depth), ("binary", sign.kind)]
    return steps


def _product(cursor: Cursor, depth: int) -> list[Step]:
    steps = _power(cursor, depth)
    while sign := cursor.accept("*", "/"):
        steps += [*_power(cursor, depth), ("binary", sign.kind)]
    return steps


def _power(cursor: Cursor, depth: int) -> list[Step]:
    if depth > _DEEPEST:
        raise ModelError(f"The expression is nested more than {_DEEPEST} deep.", cursor.peek().line)
    if sign := cursor.accept("+", "-"):
        return _power(cursor, depth + 1) + [("negate", "")] * (sign.kind == "-")
    steps = _operand(cursor, depth)
    return [*steps, *_power(cursor, depth + 1), ("binary", "^")] if cursor.accept("^") else steps


def _operand(cursor: Cursor, depth: int) -> list[Step]:
    token = cursor.expect("a number, a label or '('", "number", "name", "quoted", "(")
    if token.kind == "number":
        return [("number", token.text)]
    if token.kind != "(" and not cursor.accept("("):
        return [("label", token.text)]
    if token.kind != "(" and token.text not in _FUNCTIONS:
        cause = f"{shown(token.text)} is not a function here. There are {joined(_FUNCTIONS)}."
        raise ModelError(cause, token.line)
    steps = read_expression(cursor, depth + 1)
    cursor.expect("')'", ")")
    return steps + [("function", token.text)] * (token.kind != "(")
