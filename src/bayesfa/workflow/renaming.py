"""A fit with its factors named, put in another order, and some of them reversed."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesfa.data.source import listing
from bayesfa.model.rotation_target import check_factor_names
from bayesfa.posterior.confirmatory.solution import Solution
from bayesfa.posterior.diagnostics import Diagnostics
from bayesfa.workflow.fit import Fit


def rename_factors(fit: Fit, mapping: Any, reverse: Any) -> Fit:
    """Return the fit with the mapping's factors first. `reverse` has new names, or else old ones."""
    if not isinstance(mapping, Mapping):
        raise ValueError(
            f"mapping must take factors to their new names, as in {{'F1': 'verbal'}}, not be {mapping!r}."
        )
    reverse = list(reverse) if isinstance(reverse, Iterable) and not isinstance(reverse, str) else [reverse]
    names = {**mapping, **{name: name for name in fit.factors if name not in mapping}}
    _check_known(mapping, fit.factors)
    check_factor_names(names.values())
    _check_known(reverse, list(dict.fromkeys([*names.values(), *fit.factors])))
    flipped = {name if name in names.values() else names[name] for name in reverse}
    if taken := [
        name for name in mapping.values() if name in fit.schema.columns and fit.solution is not None
    ]:
        raise ValueError(f"A confirmatory model's factor can't have a column's name: {listing(taken)}.")
    if fit.solution is not None:
        if flipped or list(mapping) != [name for name in fit.factors if name in mapping]:
            raise ValueError(
                "A confirmatory model's text sets its factors' order, and their first items their directions. "
                f"Rename them in that order ({listing(fit.factors)}), or change the text, as in 'f =~ -1*x1 + x2'."
            )
        return _rename_confirmed(fit, fit.solution, names)

    order = np.array([fit.factors.index(name) for name in names], np.intp)
    signs = np.array([-1.0 if name in flipped else 1.0 for name in names.values()])
    posterior, record = fit.posterior, fit.record
    correlations, included = posterior.correlations, posterior.included
    loadings = posterior.loadings.take(order, axis=3)
    loadings *= signs
    loadings += 0.0  # a structural zero stays 0, not -0
    if correlations is not None:
        correlations = correlations.take(order, axis=2).take(order, axis=3) * np.outer(signs, signs)
    included = None if included is None else included.take(order, axis=3)
    flipped ^= {names[name] for name in record.reversed_factors}
    return replace(
        fit,
        posterior=replace(posterior, loadings=loadings, correlations=correlations, included=included),
        diagnostics=_relisted(fit, lambda quantity: _rename_quantities(quantity, names)),
        record=replace(
            record,
            notes=[_rename_quantities(note, names) for note in record.notes],
            factors=list(names.values()),
            general_factor=names.get(record.general_factor),
            reversed_factors=[name for name in names.values() if name in flipped],
        ),
    )


def _check_known(given: Iterable[Any], factors: list[str]) -> None:
    for name in given:
        if not isinstance(name, str) or name not in factors:
            known = f"The factors are {listing(factors)}." if factors else "The fit has none."
            raise ValueError(f"There is no factor {name!r}. {known}")


def _rename_quantities(text: str, names: dict[str, str]) -> str:
    """Rename the factors in such as "loadings[x1, F2]". No check of convergence depends on a quantity's sign."""
    factor, order = "|".join(map(re.escape, names)), list(names)

    def pair(match: re.Match[str]) -> str:
        return (
            f"factor_correlations[{', '.join(names[old] for old in sorted(match.groups(), key=order.index))}]"
        )

    text = re.sub(rf"(loadings\[.*?, )({factor})\]", lambda match: f"{match[1]}{names[match[2]]}]", text)
    return re.sub(rf"factor_correlations\[({factor}), ({factor})\]", pair, text)


def _relisted(fit: Fit, rename: Callable[[str], str]) -> Diagnostics:
    return replace(fit.diagnostics, listed=[(rename(row[0]), *row[1:]) for row in fit.diagnostics.listed])


def _rename_confirmed(fit: Fit, solution: Solution, names: dict[str, str]) -> Fit:
    spec = replace(solution.spec, renamed=tuple(names[old] for old in fit.factors))
    entries = range(len(spec.table.names))
    spelled = {f"[{solution.spec.table.spell(entry)}]": f"[{spec.table.spell(entry)}]" for entry in entries}

    def rename(quantity: str) -> str:
        return next((quantity.replace(old, new) for old, new in spelled.items() if old in quantity), quantity)

    return replace(fit, solution=replace(solution, spec=spec), diagnostics=_relisted(fit, rename))
