"""Values that stand for something else: a missing answer, or zero."""

import re
from typing import Any

import numpy as np

_SAS_ZERO = 16.0**-65

NO_ANSWER = re.compile(
    r"\b(do ?n.?t know|do not know|refused|refusal|declined to|prefer not|no (answer|response)"
    r"|not (applicable|answered|asked|ascertained)|inapplicable|can.?t (choose|say)"
    r"|wei(ß|ss) nicht|keine angabe|ne sait pas)\b"
    r"|^\W*(dk|n/?a|iap|missing|unknown|skipped|refuse|declined)\W*$",
    re.IGNORECASE,
)


def is_false_zero(values: Any) -> Any:
    """Tell which numbers are 5.4e-79, however rounded. That is how pandas reads a SAS transport file's zeros."""
    return np.logical_and(values > 0.9 * _SAS_ZERO, values < 1.1 * _SAS_ZERO)
