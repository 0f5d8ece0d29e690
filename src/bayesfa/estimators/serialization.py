"""An estimator's parameters as values that JSON can hold, and back, without pickle."""

from collections.abc import Collection, Mapping
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from bayesfa import priors

ESTIMATORS = (
    "FactorAnalysis",
    "SparseFactorAnalysis",
    "ProbabilisticPCA",
    "FactorRegression",
    "FactorClassifier",
    "ConfirmatoryFactorAnalysis",
)

# The only classes that a file can ask for. Each keeps its constructor's arguments as attributes.
_HOMES = {
    **{
        kind.__name__: "bayesfa.priors"
        for kind in (*priors.PRIORS.values(), priors.InverseGamma, priors.HalfNormal)
    },
    **dict.fromkeys((*ESTIMATORS, "ADVI", "NUTS", "Survey"), "bayesfa"),
    **dict.fromkeys(("KFold", "LeaveOneOut", "ShuffleSplit", "TimeSeriesSplit"), "sklearn.model_selection"),
    "Gibbs": "bayesfa.samplers.gibbs.driver",
}


def describe_estimator(model: Any) -> dict[str, Any]:
    """Return a fitted estimator's class and parameters. A subclass counts as the class that it extends."""
    kind = next(kind for kind in type(model).__mro__ if _is_known(kind))
    settings = {name: getattr(model, name) for name in signature(kind).parameters if hasattr(model, name)}
    if not isinstance(settings.get("random_state"), int | np.integer | None):
        settings["random_state"] = model.fit_.record.seed
    for name in ("lower_limits", "upper_limits"):
        if hasattr(settings.get(name), "items"):  # such as a pandas series, which elsewhere is a list
            settings[name] = dict(settings[name].items())
    if isinstance(settings.get("cv"), Collection) and not isinstance(settings["cv"], str):
        settings["cv"] = "<folds of the training rows>"
    return {"class": kind.__name__, "settings": {name: to_plain(value) for name, value in settings.items()}}


def to_plain(value: Any) -> Any:
    """Return a parameter as JSON values. An object of an unknown class leaves only a name, which `fit` refuses."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | int | float | None):
        return value
    if _is_known(kind := type(value)):
        settings = {name: to_plain(getattr(value, name)) for name in signature(kind).parameters}
        return {"class": kind.__name__, "settings": settings}
    if isinstance(value, pd.DataFrame):
        cells = value.astype(object).where(value.notna(), np.nan).to_numpy()
        return {"frame": [to_plain(part) for part in (list(cells), value.index, value.columns)]}
    if isinstance(value, Mapping):
        return {"mapping": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
    if isinstance(value, set | frozenset):
        return {"set": sorted(map(to_plain, value), key=str)}
    if isinstance(value, tuple):
        return {"tuple": [to_plain(item) for item in value]}
    if isinstance(value, Collection):
        return [to_plain(item) for item in value]
    return f"<{kind.__name__}>"


def from_plain(value: Any) -> Any:
    """Rebuild what `to_plain` or `describe_estimator` described."""
    match value:
        case {"class": str(name), "settings": dict(settings)}:
            return _known(name)(**{key: from_plain(item) for key, item in settings.items()})
        case {"mapping": pairs}:
            return {from_plain(key): from_plain(item) for key, item in pairs}
        case {"frame": parts}:
            return pd.DataFrame(*from_plain(parts))
        case {"set": items}:
            return set(map(from_plain, items))
        case {"tuple": items}:
            return tuple(map(from_plain, items))
        case list():
            return [from_plain(item) for item in value]
    return value


def _known(name: str) -> Any:
    return getattr(import_module(_HOMES[name]), name)


def _is_known(kind: type) -> bool:
    return kind.__name__ in _HOMES and _known(kind.__name__) is kind
