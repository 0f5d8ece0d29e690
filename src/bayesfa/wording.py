"""Numbers and names as they appear in sentences and tables."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any


def plain(name: object, most: int | None = None) -> str:
    """Return a user's text on one line, with no control characters, and shortened in the middle if too long."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    if most is None or len(text) <= most:
        return text
    tail = most // 3  # numbered names differ at their ends
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def fixed(value: float, digits: int = 2) -> str:
    """Format a quantity whose scale is known, such as a correlation."""
    return "NA" if math.isnan(value) else f"{value:z.{digits}f}"


def significant(value: float) -> str:
    """Format a quantity in the data's units."""
    if value == 0 or math.isnan(value):
        return fixed(value, 0)
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:#.3g}"


def check_probability(ci_prob: Any) -> float:
    """Return the probability of an interval, checked."""
    if not isinstance(ci_prob, Real) or not 0.0 < float(ci_prob) < 1.0:
        raise ValueError(f"ci_prob must be a number between 0 and 1, such as 0.95, not {ci_prob!r}.")
    return float(ci_prob)


def percent(share: float) -> str:
    return f"{share:z.1%}"


def chance(probability: float) -> str:
    """Format a probability that was estimated from draws, and so is never known to be 0 or 1."""
    return "> 0.99" if probability > 0.99 else "< 0.01" if probability < 0.01 else fixed(probability)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def joined(items: Iterable[object], most: int = 12) -> str:
    """List the first few items as a sentence would."""
    words = [plain(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)
