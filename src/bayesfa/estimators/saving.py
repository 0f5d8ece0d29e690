"""Saving a fitted estimator, and opening it again."""

from os import PathLike
from typing import Any

from bayesfa.estimators.serialization import ESTIMATORS, describe_estimator, from_plain
from bayesfa.workflow.fit import Fit
from bayesfa.workflow.storage import read_fit, write_fit


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted estimator. An earlier file at `path` stays whole until the new one is."""
    output = getattr(model, "_sklearn_output_config", {}).get("transform")
    write_fit(model.fit_, {"estimator": describe_estimator(model), "output": output}, path)


def load(path: str | PathLike[str]) -> Any:
    """Return the fitted estimator that `save` wrote. Nothing in the file is run, and it is closed afterwards.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, not a saved fit, or from a newer format.
    """
    return read_fit(path, _rebuild)


def _rebuild(fit: Fit, description: dict[str, Any]) -> Any:
    if description["estimator"]["class"] not in ESTIMATORS:
        raise ValueError("it names no estimator")
    return from_plain(description["estimator"])._adopt(fit).set_output(transform=description["output"])
