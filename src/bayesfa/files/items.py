"""Telling a questionnaire's items from the background variables and export details beside them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesfa.files.answers import MOST_ANSWERS
from bayesfa.files.columns import each_column

BACKGROUND = re.compile(
    r"age(yr|mo|[ _.-].*)?|sex|gender|(fe)?male|educ(ation)?|grade|school|race|ethnicity|marital|income|country"
    r"|site|source|region|language|cohort|group|condition|wave"
    r"|(birth[ _.-]?)?year|wgt|(survey|sampling|sample)[ _.-]?weight|ridage(yr|mn)"
    r"|riagendr|ridreth\d|wt\w+yr|(urd|lbd)\w+lc",
    re.IGNORECASE,
)
# What Qualtrics, SurveyMonkey and LimeSurvey add to the answers.
_EXPORTED = re.compile(
    r"(start|end|recorded|submit) ?date|status|progress|finished|duration.*seconds.*|location ?(lat|long)itude"
    r"|ip ?address|(response|respondent|collector) ?id|recipient\w+|external ?(data ?)?reference|custom data \d+"
    r"|distribution ?channel|(user|start) ?language|q_(recaptcha|relevantid|totalduration)\w*|lastpage|seed"
    r"|(interview|group)time\d*|.*[ _](first.click|last.click|page.submit|click.count)",
    re.IGNORECASE,
)
_EXPORT_SIGNS = 3  # since "status" or "seed" alone may be a variable
_FEWEST_ITEMS = 4
_ROWS = 5000


def export_details(names: Sequence[str]) -> list[str]:
    """Return the columns that a survey platform added, if the names show that one did."""
    found = [name for name in names if _EXPORTED.fullmatch(name)]
    return found if len(found) >= _EXPORT_SIGNS else []


def beside_items(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return the columns that stand apart from a block of items, if most of `names` form one.

    Items are numbered, as A1 and A2 are, or else they share a rating scale. A column that may be an item with
    wrong cells is kept, so that those are reported.
    """
    stems = {name: match[1] for name in names if (match := re.match(r"(\D*)\d", name))}
    boxes = _checkboxes(frame, names, stems)
    if boxes and len(names) - len(boxes) >= _FEWEST_ITEMS:
        apart = {*boxes, *beside_items(frame, [name for name in names if name not in boxes])}
        return [name for name in names if name in apart]
    counts = Counter(stems.values())
    numbered = {name for name, stem in stems.items() if counts[stem] > 1}
    others = [name for name in names if name not in numbered]
    background = {name for name in others if BACKGROUND.fullmatch(name)}
    if not others:
        return []
    answers = {name: _answers(values) for name, values in each_column(frame.iloc[:_ROWS], names)}
    rated = [name for name in names if _is_rating(answers[name])]
    ranges = Counter((answers[name].min(), answers[name].max()) for name in rated if name not in background)
    (low, high), sharing = ranges.most_common(1)[0] if ranges else ((0, 0), 0)
    enough = max(_FEWEST_ITEMS, (len(names) - len(background)) / 2)

    def is_on_scale(name: str) -> bool:
        cells = answers[name]
        within = cells[np.isin(cells, np.arange(low, high + 1))]
        return 2 * len(within) > len(cells) and 2 * len(np.unique(within)) > high - low + 1

    if len(numbered.intersection(rated)) >= enough:
        # Unnumbered columns on the same scale are items too, if more than one runs from its bottom to its top.
        alike = [name for name in others if name not in background and is_on_scale(name)]
        spanning = sum(low in answers[name] and high in answers[name] for name in alike)
        return [name for name in others if name not in alike or spanning < 2]
    if sharing >= enough and high - low > 1:
        return [
            name
            for name in others
            if (name in background and set(answers[name]) != set(np.arange(low, high + 1)))
            or (not is_on_scale(name) and len(np.unique(answers[name])) > 2 * MOST_ANSWERS)
        ]
    return [name for name in others if name in background] if len(numbered) >= enough else []


def _checkboxes(frame: pd.DataFrame, names: Sequence[str], stems: dict[str, str]) -> set[str]:
    """Return the two-valued columns that spell out a background variable, or REDCap's checkboxes beside ratings."""
    coded = [
        name for name in names if "___" in name or BACKGROUND.fullmatch(stems.get(name, "").rstrip("_.- "))
    ]
    if not coded:
        return set()
    sizes = {
        name: len(np.unique(_answers(values))) for name, values in each_column(frame.iloc[:_ROWS], names)
    }
    has_ratings = sum(size > 2 for size in sizes.values()) >= _FEWEST_ITEMS
    questions = {
        name: stems.get(name, name).partition("___")[0].rstrip("_.- ") for name in coded if sizes[name] <= 2
    }
    return {name for name, question in questions.items() if has_ratings or BACKGROUND.fullmatch(question)}


def _answers(values: pd.Series) -> np.ndarray:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.asarray(values.cat.codes[values.notna()] + 1.0)
    return np.asarray(pd.to_numeric(values, errors="coerce").dropna(), dtype=float)


def _is_rating(cells: np.ndarray) -> bool:
    levels = np.unique(cells)
    return 1 < len(levels) <= MOST_ANSWERS and not np.any(levels != np.rint(levels))
