"""What a model's statements may say, given which names are factors, items and covariates."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from bayesfa.model.confirmatory.syntax import Formulas, Statement
from bayesfa.model.confirmatory.tokens import ModelError, nearest, shown


def check_formulas(formulas: Formulas, columns: Sequence[str]) -> None:
    """Refuse, with its line, the first statement that names no column or that the model can't hold."""
    if not formulas.factors:
        raise ModelError("The model has no factor. Define one as in 'visual =~ x1 + x2 + x3'.")
    roles = dict.fromkeys(columns, "column") | dict.fromkeys(formulas.covariates, "covariate")
    roles |= dict.fromkeys(formulas.items, "item") | dict.fromkeys(formulas.factors, "factor")
    present = set(columns)
    for statement in formulas.statements:
        if statement.op == "=~" and statement.lhs in present:
            cause = f"The factor {shown(statement.lhs)} has the name of a column. Give it another."
            raise ModelError(cause, statement.line)
        for name in filter(None, (statement.lhs, statement.rhs)):
            if name not in present and roles.get(name) != "factor":
                offer = nearest(name, [*columns, *formulas.factors])
                raise ModelError(f"{shown(name)} is neither a column nor a factor.{offer}", statement.line)
        if objection := _objection(statement, roles[statement.lhs], roles.get(statement.rhs)):
            raise ModelError(f"{shown(statement)} is not supported: {objection}", statement.line)
    _check_loops(formulas)
    _check_definitions(formulas)


def _objection(statement: Statement, left: str, right: str | None) -> str | None:
    if statement.op == "~" and right == "factor" and left != "factor":
        return f"write a column that depends on a factor as {shown(f'{statement.rhs} =~ {statement.lhs}')}."
    if statement.op == "~" and right == "item":
        return f"{shown(statement.rhs)} measures a factor, so it can't also be a predictor."
    sides = [(statement.lhs, left), (statement.rhs, right)][: 1 + (statement.op == "~~")]
    for name, role in sides:
        if role == "covariate":
            return f"{shown(name)} is a covariate, whose own distribution is not modelled."
        if role == "column":
            return f"{shown(name)} measures no factor."
    if statement.op == "~~" and left != right:
        return "a factor can't covary with an item's residual."
    return None


def _check_loops(formulas: Formulas) -> None:
    paths = {s.key[1:]: s for s in formulas.statements if s.op in ("=~", "~")}
    graph: TopologicalSorter[str] = TopologicalSorter()
    for target, source in paths:
        graph.add(target, source)
    try:
        graph.prepare()
    except CycleError as error:
        loop = error.args[1]
        line = max(paths[pair].line for pair in zip(loop[1:], loop, strict=False))
        raise ModelError(f"The paths {' -> '.join(map(shown, loop))} form a loop.", line) from None


def _check_definitions(formulas: Formulas) -> None:
    members = (member for s in formulas.statements for modifier in s.modifiers for member in modifier)
    known = {member for member in members if isinstance(member, str)}
    for definition in formulas.definitions:
        for label in definition.labels:
            if label not in known:
                cause = (
                    f"{shown(label)} is neither a label nor defined earlier.{nearest(label, sorted(known))}"
                )
                raise ModelError(cause, definition.line)
        if definition.name in known:
            raise ModelError(f"The name {shown(definition.name)} is already in use.", definition.line)
        known.add(definition.name)
