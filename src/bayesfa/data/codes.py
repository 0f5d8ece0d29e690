"""Values that stand for something else: a missing answer, or zero."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesfa.arrays import Floats

_SAS_ZERO = 16.0**-65
_CODE = re.compile(r"-[1-9]|-?(9+|9{2,}\.9+|9+[678]|([5-8])\2+)")

NO_ANSWER = re.compile(
    r"\b(do ?n.?t know|do not know|refused|refusal|declined to|prefer not|no (answer|response)"
    r"|not (applicable|answered|asked|ascertained)|inapplicable|can.?t (choose|say)"
    r"|wei(ß|ss) nicht|keine angabe|ne sait pas)\b"
    r"|^\W*(dk|n/?a|iap|missing|unknown|skipped|refuse|declined)\W*$",
    re.IGNORECASE,
)


def no_answers(value_labels: Mapping[str, Mapping[Any, str]]) -> dict[str, dict[float, str]]:
    """Return each column's codes that are labelled "don't know", "refused" or the like."""
    found: dict[str, dict[float, str]] = {}
    for name, labels in value_labels.items():
        for code, label in labels.items():
            if not isinstance(code, str) and NO_ANSWER.search(str(label)):
                found.setdefault(name, {})[float(code)] = label
    return found


def is_false_zero(values: Any) -> Any:
    """Tell which numbers are 5.4e-79, however rounded. That is how pandas reads a SAS transport file's zeros."""
    return np.logical_and(values > 0.9 * _SAS_ZERO, values < 1.1 * _SAS_ZERO)


def looks_like_code(value: float) -> bool:
    """Tell whether a number is written as codes are: 9, 99.9, 998, 777, their negatives, or -1 to -9."""
    return _CODE.fullmatch(f"{value:.7g}" if abs(value) < 1e6 else f"{value:.0f}") is not None


def without_false_zeros(values: Floats) -> Floats:
    """Return the values with true zeros, as a copy only if any has to change."""
    zeros = is_false_zero(values)
    return np.where(zeros, 0.0, values) if zeros.any() else values


def in_any_precision(codes: Sequence[Any]) -> list[Any]:
    """Add the codes as single precision holds them: Stata's usual type stores 999.9 as 999.90002."""
    with np.errstate(over="ignore"):
        return [*codes, *(float(np.float32(code)) for code in codes if not isinstance(code, str))]
