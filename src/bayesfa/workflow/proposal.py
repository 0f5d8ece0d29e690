"""From an exploratory fit to the text of a confirmatory model."""

from itertools import combinations

import numpy as np

from bayesfa.arrays import Bools, Floats
from bayesfa.model.confirmatory.tokens import quote
from bayesfa.wording import joined
from bayesfa.workflow.estimates import SALIENT, Estimates


def propose_model(estimates: Estimates) -> str:
    """Return a factor for each that has enough salient loadings to be identified, with comments on the rest."""
    fit, salient = estimates.fit, estimates.salience.copy()
    if fit.record.identification is None:
        raise ValueError(
            "The draws were not aligned (identification=None), so no loading can be called salient."
        )
    sizes, general = salient.sum(axis=0), fit.general_factor
    # Two items identify a factor only through its correlations with others.
    correlated = general is None and (sizes > 1).sum() > 1
    kept = np.flatnonzero(sizes >= (2 if correlated else 3))
    if not len(kept):
        raise ValueError(
            f"No factor has three loadings of at least {SALIENT}, so there is no model to confirm."
        )
    pairs = [] if correlated else np.flatnonzero(sizes == 2).tolist()
    salient[:, np.setdiff1d(np.arange(len(sizes)), kept)] = False
    measured = np.asarray(salient.any(axis=1))
    if general in kept:
        salient[:, general] = measured
    pairs = [h for h in pairs if measured[estimates.salience[:, h]].all()]

    names = _factor_names(fit.factors, fit.schema.columns)
    items = [_item(name) if used else "" for name, used in zip(estimates.variables, measured, strict=True)]
    lines = [
        f"{names[h]} =~ {_terms(items, estimates.standardized[:, h], salient, h)}" for h in kept.tolist()
    ]
    if not correlated:
        lines += [f"{names[a]} ~~ 0*{names[b]}" for a, b in combinations(kept, 2)]
    for h in pairs:
        first, second = np.flatnonzero(estimates.salience[:, h])
        lines.append(
            f"{items[first]} ~~ {items[second]}  # in place of {names[h]}, which has only these items"
        )
    if len(dropped := estimates.factors.delete([*kept, *pairs])):
        lines.append(f"# Left out, with too few loadings of at least {SALIENT}: {joined(dropped)}")
    if not measured.all():
        lines.append(
            f"# Left out, as they measure none of these factors: {joined(estimates.variables[~measured])}"
        )
    return "\n".join(lines) + "\n"


def _terms(items: list[str], loadings: Floats, salient: Bools, factor: int) -> str:
    """List a factor's items in the data's order, but for the first, which sets its unit and its direction.

    That one is positive if any is, then on as few other factors as can be, and then the strongest.
    """
    members = np.flatnonzero(salient[:, factor]).tolist()
    marker = min(members, key=lambda j: (loadings[j] < 0, salient[j].sum(), -abs(loadings[j])))
    return "-1*" * bool(loadings[marker] < 0) + " + ".join(
        items[j] for j in sorted(members, key=marker.__ne__)
    )


def _factor_names(factors: list[str], columns: list[str]) -> list[str]:
    """A factor can't have a column's name, as F1 well might."""
    taken, names = {*columns, *factors}, []
    for name in factors:
        if name in columns:
            while name in taken:
                name += "_"
        taken.add(name)
        names.append(quote(name))
    return names


def _item(name: str) -> str:
    if not name or "\n" in name or "\r" in name:
        raise ValueError(f"Model text can't name the column {name!r}. Rename it, and fit again.")
    return quote(name)
