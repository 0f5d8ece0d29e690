"""Answers that are written as words: "Agree", "Often", "5 - Very much"."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.data.codes import NO_ANSWER
from bayesfa.dialect import either
from bayesfa.files.spelling import listing

Scale = list[str]
"""A question's answers, lowest first."""

MOST_ANSWERS = 11
_ROWS = 2000
_BLOCK = 3  # columns that must share two answers, such as yes and no, before they are taken for items


def _bipolar(low: str, high: str) -> list[str]:
    degrees = [
        "completely|totally|extremely",
        "strongly|very",
        "",
        "mostly|moderately",
        "somewhat",
        "slightly",
    ]

    def side(word: str) -> list[str]:
        forms = ("{} " + word, word + " {}")
        spelled = [
            [form.format(d).strip() for d in degree.split("|") for form in forms] for degree in degrees
        ]
        return ["|".join(spellings) for spellings in spelled]

    return [*side(low), "neutral|undecided", *reversed(side(high))]


# Each entry is one rank, with its spellings. A file uses some of the ranks of a family.
_BIPOLAR = [
    _bipolar(*ends)
    for ends in (
        ("disagree", "agree"),
        ("dissatisfied", "satisfied"),
        ("unlikely", "likely"),
        ("inaccurate", "accurate"),
    )
]
_UNIPOLAR = [
    [
        *("never", "almost never|very rarely|hardly ever", "rarely|seldom", "occasionally", "sometimes"),
        *("about half the time", "often|frequently|fairly often", "very often|very frequently"),
        *("usually|most of the time", "almost always", "always"),
    ],
    ["not at all", "several days", "more than half the days", "nearly every day"],
    [f"{share} of the time" for share in ("none", "a little", "some", "most", "all")],
    [
        *("not at all", "a little|a little bit|slightly", "somewhat", "moderately", "quite a bit"),
        *("very|very much|a lot", "extremely"),
    ],
    ["very poor", "poor", "fair", "good", "very good", "excellent"],
    ["no", "yes"],
]
# People disagree on the order of these, so a file that has both must say which is higher.
_UNORDERED = [("mostly agree", "agree"), ("often", "usually"), ("very often", "usually")]
_MIDDLE = re.compile(r"neither( \w+ n?or \w+)?")
_LABELLED = re.compile(
    r"(?P<first>[+-]?\d{1,3})(?: ?[-\u2013\u2014=:] ?|[.)] | \()(?P<after>[^\W\d].*?)\)?"
    r"|(?P<before>[^\W\d].*) \((?P<last>[+-]?\d{1,3})\)"
)


def answer_text(cell: object) -> str:
    """Return an answer as it was typed. Among words, a number may have been read as 2.0."""
    return str(cell).removesuffix(".0")


def answer_key(cell: object) -> str:
    """Return what two spellings of one answer share."""
    key = " ".join(answer_text(cell).casefold().split()).removesuffix(".")
    return "neutral" if _MIDDLE.fullmatch(key) else key


def find_scales(answers: Mapping[str, Iterable[str]], given: Sequence[Scale]) -> dict[str, Scale]:
    """Return the scale of each column whose distinct `answers` belong to a given scale or to a usual one."""
    spelled = {name: {answer_key(cell): cell for cell in cells} for name, cells in answers.items()}
    left = {name: set(cells) for name, cells in spelled.items()}
    found: dict[str, Scale] = {}

    def take(vocabulary: set[str]) -> list[str]:
        return [
            name
            for name, keys in left.items()
            if name not in found and keys & vocabulary and all(map(NO_ANSWER.search, keys - vocabulary))
        ]

    for scale in given:
        found |= dict.fromkeys(take(set(map(answer_key, scale))), scale)
    for family in (*_BIPOLAR, *_UNIPOLAR):
        ranks = {spelling: rank for rank, entry in enumerate(family) for spelling in entry.split("|")}
        # Blocks may spell one rank in different ways, but within a column two spellings are two answers.
        words = {
            name: {ranks[key]: cell for key, cell in spelled[name].items() if key in ranks}
            for name in take(set(ranks))
        }
        words = {name: used for name, used in words.items() if len(used) == len(left[name] & set(ranks))}
        seen = {
            rank: cell for name, used in words.items() if len(left[name]) > 1 for rank, cell in used.items()
        }
        words = {name: used for name, used in words.items() if used.keys() <= seen.keys()}
        if len(seen) < (2 if len(words) >= _BLOCK else 3):
            continue
        if any(ranks.get(first) in seen and ranks.get(second) in seen for first, second in _UNORDERED):
            continue
        if family in _BIPOLAR:
            seen = {
                len(family) - 1 - rank: _opposite(answer_key(cell), family) for rank, cell in seen.items()
            } | seen
        found |= {name: [(seen | used)[rank] for rank in sorted(seen)] for name, used in words.items()}
    return found


def is_disordered(labels: Mapping[Any, str]) -> bool:
    """Tell whether the numbers of a usual scale's answers neither rise nor fall along it."""
    numbered = {answer_key(words): code for code, words in labels.items() if not isinstance(code, str)}
    (scale,) = find_scales({"": list(numbered)}, ()).values() or [[]]
    steps = np.diff([numbered[key] for key in map(answer_key, scale) if key in numbered])
    return bool((steps > 0).any() and (steps < 0).any())


def disorder_advice(name: str, labels: Mapping[Any, str]) -> str:
    """Say that a column's numbers are out of order, and how to use its words instead."""
    coded = listing((f"{words} ({code:g})" for code, words in sorted(labels.items())), MOST_ANSWERS)
    return (
        f"In column {name!r} the numbers don't follow the order of the answers: {coded}. Correct the numbers, or go "
        f"by the words: {_levels_advice()}."
    )


def _levels_advice() -> str:
    form = either("levels=[LOWEST, ..., HIGHEST]", "--levels LOWEST,...,HIGHEST")
    return f"list them from lowest to highest, as in {form}"


def _opposite(key: str, family: list[str]) -> str:
    """Return the answer that mirrors one, which belongs to the scale although nobody may have chosen it."""
    rank, spellings = next((i, entry.split("|")) for i, entry in enumerate(family) if key in entry.split("|"))
    return family[-1 - rank].split("|")[spellings.index(key)].capitalize()


def is_usual_answer(cell: str) -> bool:
    """Tell whether a cell is an answer on one of the usual scales."""
    return any(answer_key(cell) in entry.split("|") for family in _BIPOLAR + _UNIPOLAR for entry in family)


def place_answers(values: pd.Series, scale: Scale) -> tuple[Any, Any]:
    """Return each cell's place on a scale, or -1, and a mask of the cells that say something off the scale."""
    places = {answer_key(answer): place for place, answer in enumerate(scale)}
    codes, cells = pd.factorize(values)
    keys = [answer_key(cell) for cell in cells]
    foreign = [key not in places and not NO_ANSWER.search(key) for key in keys]
    return np.array([*(places.get(key, -1) for key in keys), -1])[codes], np.array([*foreign, False])[codes]


def checked_places(values: pd.Series, scale: Scale) -> Any:
    """Return each cell's place on a scale, or -1 if it gives no answer, and refuse any other cell."""
    places, foreign = place_answers(values, scale)
    if foreign.any():
        row = foreign.argmax()
        raise ValueError(
            f"Column {values.name!r} has {listing([values.iloc[row]])} in row {values.index[row] + 1} of the data, "
            f"which is not on its scale: {listing(scale, len(scale))}. If it is an answer, correct it or give "
            "the fit the whole scale with --levels. If it stands for no answer, mark it with --missing."
        )
    return places


def labelled_numbers(cells: Iterable[str]) -> dict[str, tuple[float, str]]:
    """Return the number and the label in each of a column's distinct cells such as "1 - Never".

    The result is empty if two labels share a number, as in a list of addresses.
    """
    matches = {cell: match for cell in cells if (match := _LABELLED.fullmatch(cell))}
    found = {cell: (float(m["first"] or m["last"]), m["after"] or m["before"]) for cell, m in matches.items()}
    return (
        found if len(dict(found.values())) == len({answer_key(label) for _, label in found.values()}) else {}
    )


def shared_answers(frame: pd.DataFrame, names: Sequence[str], member: str | None = None) -> list[str]:
    """Return the largest group of text columns that draw on the same few answers, or the group of `member`."""
    found = {name: frozenset(frame[name].iloc[:_ROWS].dropna().astype(str)) for name in names}
    found = {name: answers for name, answers in found.items() if 1 < len(answers) <= MOST_ANSWERS}
    groups = ([name for name in found if found[name] <= answers] for answers in dict.fromkeys(found.values()))
    return max((group for group in groups if member is None or member in group), key=len, default=[])


def order_advice(frame: pd.DataFrame, names: Sequence[str]) -> str:
    """List some columns' answers, and say how to give their order. The data can't be trusted to show it."""
    cells = {answer_text(cell) for name in names for cell in frame[name].iloc[:_ROWS].dropna()}
    answers = sorted((cell for cell in cells if not NO_ANSWER.search(cell)), key=str.casefold)
    bars = (
        either("", " Put | between them, as some have commas.")
        if any("," in cell for cell in answers)
        else ""
    )
    return (
        f"In alphabetical order the answers are {listing(answers, 2 * MOST_ANSWERS)}. If they are on a scale, "
        f"{_levels_advice()}.{bars}"
    )
