"""Model text, cut into formulas of tokens that remember their lines."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from bayesfa.wording import joined, plain

OPERATORS = ("=~", "~~", "~", ":=")

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    r"""(?P<end>\r\n|[\n\r;])
    | (?P<skip>[^\S\r\n]+|[\#!][^\r\n]*)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>(?:[^\W\d]|\.(?!\d))(?:[\w.]|[^\s\x00-\x7f])*)
    | (?P<quoted>`(?:[^`\r\n]|``)+`|"[^"\r\n]+"|'[^'\r\n]+')
    | (?P<symbol>[=~][ \t]*~|=[^\w\s\x00-\x7f]|~\*~|:[ \t]*=|<~|<-(?![0-9.])|==|.)""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(`[^`\r\n]*`|"[^"\r\n]+"|'[^'\r\n]+')""")
# What a PDF, a word processor or another keyboard makes of each character, and the invisible ones that they add.
_LOOKALIKES = {
    "~": "\u02dc\u2053\u223c\u301c\uff5e",
    "-": "\u2010\u2011\u2013\u2212",
    "*": "\u2217\uff0a",
    "+": "\uff0b",
    "=": "\uff1d",
    "'": "\u2018\u2019",
    '"': "\u201c\u201d",
    "ff": "\ufb00",
    "fi": "\ufb01",
    "fl": "\ufb02",
    "": "\u00ad\u200b\u200e\u200f\u2060\ufeff",
}
_AS_TYPED = str.maketrans({other: typed for typed, others in _LOOKALIKES.items() for other in others})
_JOINERS = "\u200c\u200d"  # which Persian and Indic scripts have within words
_R_STRING = re.compile(
    r"""(?P<comments>(?:[ \t]*(?:\#[^\n]*)?\r?\n)*) [ \t]* (?:[\w.]+ \s* (?:<-|=) \s*)?
    (?: ['\u2018\u2019] (?P<single>[^'\u2018\u2019]*) ['\u2019]
      | ["\u201c] (?P<double>[^"\u201d]*) ["\u201d] ) [\s;]*""",
    re.VERBOSE,
)
_UNSUPPORTED = {
    "<~": "Formative factors (<~) are not supported.",
    "~*~": "Scaling factors (~*~) are not supported.",
    "|": "Thresholds (|) can't be set. Name the item as ordinal, and they are estimated.",
    "==": "Constraints with == are not supported. Give equal parameters one label, as in a*x1 + a*x2.",
    "<-": "'<-' is R code. Paste only the model, which is between the quotation marks.",
    "<": "Inequality constraints (<) are not supported.",
    ">": "Inequality constraints (>) are not supported.",
    ":": "Interactions, and blocks such as 'group:' or 'level:', are not supported.",
    "?": "Starting values (?) are not supported, and not needed.",
    "=": "'=' is not an operator. Loadings are written with =~, and definitions with :=.",
}
_INFIXES = frozenset({*OPERATORS, "+", "-", "*", "/", "^", ","})


class ModelError(ValueError):
    """A mistake in a confirmatory model, with its line if it has one."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"Line {line} of the model: {cause}" if line else cause)
        self.line = line


class Token(NamedTuple):
    kind: str  # "name", "quoted", "number", or the symbol itself
    text: str
    line: int


def shown(name: object) -> str:
    """Return a user's name as it appears in a message."""
    return f"'{plain(name, 60)}'"


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a question that offers the known names most like this one, or nothing."""
    spellings = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower()[:100], spellings, n=3, cutoff=0.5)
    offers = joined(shown(spellings[other]) for other in close).replace("' and '", "' or '")
    return f" Did you mean {offers}?" if close else ""


def quote(name: str) -> str:
    """Return a column's name as model text, in backticks unless it is a plain word."""
    is_plain = re.fullmatch(_NAME, name) and name.translate(_AS_TYPED) == name
    return name if is_plain else "`" + name.replace("`", "``") + "`"


def split_formulas(text: str) -> list[list[Token]]:
    """Return each formula's tokens. A formula goes on past the end of a line that leaves it unfinished."""
    formulas: list[list[Token]] = []
    line, ended = 1, True
    for match in _TOKEN.finditer(_as_typed(text)):
        kind, word = str(match.lastgroup), match.group()
        if kind == "end":
            line, ended = line + (word != ";"), True
        elif kind != "skip":
            token = _token(kind, word, line)
            if not formulas or (ended and not _continues(formulas[-1][-1], token)):
                formulas.append([])
            formulas[-1].append(token)
            ended = False
    return formulas


def _as_typed(text: str) -> str:
    """Undo what pasting does to the text outside its quoted names, and take it out of R's `model <- '...'`."""
    if string := _R_STRING.fullmatch(text):
        text = "".join(filter(None, string.groups()))
    pieces = _QUOTED.split(text)
    pieces[::2] = (piece.replace(" \u0303", "~").translate(_AS_TYPED) for piece in pieces[::2])
    return "".join(pieces)


def _continues(last: Token, token: Token) -> bool:
    return last.kind in _INFIXES or last.kind == "(" or token.kind in _INFIXES or token.kind == ")"


def _token(kind: str, word: str, line: int) -> Token:
    if kind == "quoted":
        return Token(kind, word[1:-1].replace("``", "`"), line)
    for character in word:
        if _is_stray(character, kind):
            name = unicodedata.name(character, "unnamed").lower()
            raise ModelError(
                f"The character U+{ord(character):04X} ({name}) has no meaning in a model. Delete it or, if it is "
                "part of a name, put the name in backticks.",
                line,
            )
    if kind != "symbol":
        return Token(kind, word, line)
    if word in _UNSUPPORTED:
        raise ModelError(_UNSUPPORTED[word], line)
    symbol = "".join(word.split())
    return Token(symbol, symbol, line)


def _is_stray(character: str, kind: str) -> bool:
    if character.isascii():
        return not character.isprintable() and character != "\t"
    is_letter = unicodedata.category(character)[0] in "LMN" or character in _JOINERS
    return kind != "name" or not is_letter


class Cursor:
    """Reads one formula's tokens from left to right."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = [*tokens, Token("end", "", tokens[-1].line)]
        self._at = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._at + ahead, len(self._tokens) - 1)]

    def accept(self, *kinds: str) -> Token | None:
        """Take the next token if it is of one of these kinds."""
        token = self.peek()
        self._at += token.kind in kinds
        return token if token.kind in kinds else None

    def expect(self, wanted: str, *kinds: str) -> Token:
        """Take the next token, which must be of one of these kinds. `wanted` describes them."""
        if token := self.accept(*kinds):
            return token
        token = self.peek()
        found = "the formula ends" if token.kind == "end" else f"found {shown(token.text)}"
        after = f" after {shown(self._tokens[self._at - 1].text)}" if self._at else ""
        raise ModelError(f"Expected {wanted}{after}, but {found}.", token.line)
