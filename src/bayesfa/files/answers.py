"""Answers that are written as words: "Agree", "Often", "5 - Very much"."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesfa.data.codes import NO_ANSWER
from bayesfa.dialect import setting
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

    middle = [f"neither {high} nor {low}", f"neither {low} nor {high}", f"neither {high} or {low}"]
    return [*side(low), "|".join(["neutral", "neither", "undecided", *middle]), *reversed(side(high))]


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
_LABELLED = re.compile(
    r"(?P<first>[+-]?\d{1,3})(?: ?[-\u2013\u2014=:] ?|[.)] | \()(?P<after>[^\W\d].*?)\)?"
    r"|(?P<before>[^\W\d].*) \((?P<last>[+-]?\d{1,3})\)"
)


def answer_text(cell: object) -> str:
    """Return an answer as it was typed. Among words, a number may have been read as 2.0."""
    return str(cell).removesuffix(".0")


def answer_key(cell: object) -> str:
    """Return what two spellings of one answer share."""
    return " ".join(answer_text(cell).casefold().split()).removesuffix(".")


def find_scales(answers: Mapping[str, Iterable[str]], given: Sequence[Scale]) -> dict[str, Scale]:
    """Return the scale of each column whose distinct `answers` belong to a given scale or to a usual one."""
    spelled = {answer_key(cell): cell for cells in answers.values() for cell in cells}
    left = {name: set(map(answer_key, cells)) for name, cells in answers.items()}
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
        names = [name for name in take(set(ranks)) if len(left[name]) > 1]
        seen = {ranks[key]: key for name in names for key in sorted(left[name]) if key in ranks}
        names = take(set(seen.values()))
        if len(seen) < (2 if len(names) >= _BLOCK else 3):
            continue
        if any(ranks.get(first) in seen and ranks.get(second) in seen for first, second in _UNORDERED):
            continue
        words = {rank: spelled[key] for rank, key in seen.items()}
        if family in _BIPOLAR:
            words = {len(family) - 1 - rank: _opposite(key, family) for rank, key in seen.items()} | words
        found |= {name: [words[rank] for rank in sorted(words)] for name in names}
    return found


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
            f"which is not on its scale: {listing(scale, len(scale))}. Correct it, mark it with --missing, or give "
            "the fit the whole scale with --levels."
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
    """Spell out the flag that gives the order of some columns' answers."""
    order = likely_order([frame[name] for name in names])
    typed = ("|" if any("," in answer for answer in order) else ",").join(order)
    caution = (
        "This order is a guess from the data, and may be reversed"
        if len(names) > 2
        else "They are listed as found"
    )
    return f"If they are on a scale, list them from lowest to highest: {setting('levels', typed)}. {caution}: check it."


def likely_order(columns: Sequence[pd.Series]) -> Scale:
    """Order the answers that several questions share by how they occur together, up to a reversal.

    This is the first axis of a multiple correspondence analysis.
    """
    texts = (
        column.iloc[:_ROWS].astype(object).map(answer_text, na_action="ignore") for column in columns[:30]
    )
    cells = np.column_stack(list(texts))
    codes, answers = pd.factorize(cells.ravel())
    chosen = (codes.reshape(cells.shape)[:, :, None] == np.arange(len(answers))).reshape(len(cells), -1)
    counts = np.maximum(chosen.sum(axis=0), 1)
    scaled = (chosen - chosen.mean(axis=0)) / np.sqrt(counts)
    scores = (np.linalg.eigh(scaled.T @ scaled)[1][:, -1] / np.sqrt(counts)).reshape(-1, len(answers))
    shared = np.linalg.svd(scores)[2][0]  # a reversed question only changes its row's sign
    return [answers[place] for place in np.argsort(shared) if not NO_ANSWER.search(answers[place])]
