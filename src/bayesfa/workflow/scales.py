"""Sums of items: which items each has, and how reliable it is."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.arrays import Floats
from bayesfa.data.source import listing
from bayesfa.model.rows.model import colouring, whiten
from bayesfa.posterior.posterior import posterior_mean
from bayesfa.posterior.reliability import SumScore
from bayesfa.workflow.assessment import SALIENT
from bayesfa.workflow.fit import Fit

Keys = Mapping[Any, Iterable[Any]]

_PAIR_VALUES = 2**20
_KEYING_DRAWS = 200
_AXIS_STEPS = 25  # of principal axis factoring


def reliability(fit: Fit, keys: Keys | None, ci_prob: float) -> pd.DataFrame:
    """Return a row for each scale. One of fewer than two items has no coefficients."""
    features, names, general = fit.features, np.array(fit.schema.variables, object), _general_factor(fit)
    scales = _own_scales(fit, general) if keys is None else _read_keys(fit, keys)
    steps, rows = [_steps(fit.schema.ordinal.get(name, [0])) for name in names], []
    oblique = fit.solution is None and features.correlations is not None and features.n_factors >= 3
    hierarchical = general is not None or (oblique and keys is not None)
    for signs in scales.values():
        items = np.flatnonzero(signs)
        row = {"items": names[items].tolist(), "reversed": names[signs < 0].tolist()}
        if len(items) > 1:
            draws = features.spaced(int(np.clip(_PAIR_VALUES / len(items) ** 2, 2, 1000)))
            score = SumScore(whiten(draws), steps, items, signs[items], np.array(fit.record.design_mean))
            colour = colouring(draws)
            omega, sample = score.omega(np.eye(*colour.shape[1:])), fit.saturated.correlation
            row["lower"], row["upper"] = np.quantile(omega, [0.5 - 0.5 * ci_prob, 0.5 + 0.5 * ci_prob])
            places = np.ix_(*[np.cumsum(features.fitted)[items] - 1] * 2)
            row |= {
                "omega": omega.mean(),
                "alpha": score.alpha(None if sample is None else sample[places]).mean(),
            }
            if hierarchical:
                axis = _schmid_leiman(colour) if general is None else colour[:, :, [general]]
                row["omega_hierarchical"] = score.omega(axis).mean()
        rows.append(row)
    numbers = ["omega", "lower", "upper", "alpha", *["omega_hierarchical"] * hierarchical]
    index = pd.Index(scales, name="factor" if keys is None else "scale")
    return pd.DataFrame(rows, index, [*numbers, "items", "reversed"]).astype(dict.fromkeys(numbers, float))


def _schmid_leiman(colour: Floats) -> Floats:
    """Return the independent factors' loadings (draw, factor, 1) on the one factor that the correlated ones share."""
    reduced, diagonal = colour.mT @ colour, np.arange(colour.shape[2])
    for _ in range(_AXIS_STEPS):
        values, vectors = np.linalg.eigh(reduced)
        paths = np.clip(vectors[:, :, -1] * np.sqrt(np.abs(values[:, -1:])), -1.0, 1.0)
        reduced[:, diagonal, diagonal] = paths**2
    return np.asarray(np.linalg.solve(colour.mT, paths[:, :, None]))


def _general_factor(fit: Fit) -> int | None:
    """Return a bifactor model's general factor, or else the one factor of a higher order, if there is one."""
    if fit.general_factor is not None or fit.solution is None:
        return fit.general_factor
    higher = np.flatnonzero(~fit.features.loadings[0, 0].any(axis=0))
    return int(higher[0]) if len(higher) == 1 else None


def _own_scales(fit: Fit, general: int | None) -> dict[Any, Floats]:
    """Return each factor's items, as signs: those that the model gives it, or else those that load mainly on it.

    An item is reversed if its covariance with the scale is negative. One loading can't tell, since that on a group
    factor may be noise.
    """
    features = fit.features
    spread = np.sqrt(posterior_mean(features.communalities + features.uniquenesses))
    spread[spread == 0.0] = 1.0
    directions = posterior_mean(features.structure) / spread[:, None]
    if fit.solution is not None:
        members = fit.solution.spec.stated.measures
    else:
        sizes = np.abs(posterior_mean(features.loadings)) / spread[:, None]
        sizes *= np.arange(features.n_factors) != general
        members = (sizes > SALIENT) & (sizes == sizes.max(axis=1, initial=0.0)[:, None])
        if general is not None:
            members[:, general] = features.fitted
    if general is not None:
        directions += directions[:, [general]]
    draws = whiten(features.spaced(_KEYING_DRAWS))
    loadings = (
        draws.loadings / np.sqrt(np.square(draws.loadings).sum(axis=2) + draws.noise).clip(1e-300)[..., None]
    )
    with_sum = (loadings @ (loadings.mT @ (directions * members))).mean(axis=0)
    signs = np.sign(with_sum) * members
    signs *= np.where((signs > 0).any(axis=0), 1.0, -1.0)  # a sum of reversed items alone needs no reversing
    return dict(zip(fit.factors, signs.T, strict=True))


def _read_keys(fit: Fit, keys: Keys) -> dict[Any, Floats]:
    if not isinstance(keys, Mapping) or any(
        isinstance(own, str) or not np.iterable(own) for own in keys.values()
    ):
        raise ValueError(
            'keys must map each scale to a list of its items, such as {"warmth": ["-A1", "A2"]}.'
        )
    names, scales = fit.schema.variables, {}
    places = {name: (j, 1.0) for j, name in enumerate(names) if fit.features.fitted[j]}
    places = {f"-{name}": (j, -1.0) for name, (j, _) in places.items()} | places
    for scale, given in keys.items():
        items = [str(item) for item in given]
        if unknown := [item for item in items if item not in places]:
            raise ValueError(f"The key of {scale!r} has items that were not fitted: {listing(unknown)}.")
        scales[scale] = np.zeros(len(names))
        for item in items:
            if scales[scale][places[item][0]]:
                raise ValueError(f"The key of {scale!r} has {names[places[item][0]]!r} twice.")
            scales[scale][places[item][0]] = places[item][1]
    return scales


def _steps(labels: list[Any]) -> Floats:
    """Return the differences between the levels' scores: their own numbers, or else their positions."""
    numeric = not any(isinstance(label, str) for label in labels)
    return np.diff(np.array(labels, float) if numeric else np.arange(len(labels), dtype=float))
