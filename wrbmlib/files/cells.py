"""From what stands in a table's cell to the names of tags."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wrbmlib.errors import InputError
from wrbmlib.files.names import is_picture, plain

_SEPARATORS = ";|,，、；"
_JOINERS = (" and ", "/", "+", "&", " ")  # These may separate tags, or be part of one.
_MISSING = re.compile(
    r"[<(#]?(n[/.]?a\.?|-?nan|nat|null|nil|none|blank|missing|undefined|unlabell?ed|no (tag|label)s?)[>)]?"
    r"|\\n|#\w+(/0)?[!?]"
)
_LIST = re.compile(r"(c|list|character|set|frozenset|array)?([\[({].*[\])}])", re.DOTALL)  # R's, or Python's.
_QUOTED = re.compile(r"""(?<!\w)(?<!dtype=)b?(["'])(.*?)\1(?!\w)""")
_HOLDS_TAGS = re.compile(r"choices|taxonomy|\w*labels?|tags?|categor(y|ies)|name|result|value")


class Cell(NamedTuple):
    """Tags that were cut out of running ``text``, and tags that were marked off as ``whole`` names."""

    text: frozenset[str] = frozenset()
    whole: frozenset[str] = frozenset()


def as_text(value: Any) -> str:
    """A single value as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_cell(value: Any, separator: str | None = None) -> Cell:
    """The tags in text, in a list, or in a list that a program has printed. ``ValueError`` says why not."""
    if np.iterable(value) and not isinstance(value, str):
        return Cell(whole=_names(part for item in _items(value) for part in item.split(";")))
    text = as_text(value).strip()
    if printed := _LIST.fullmatch(text):
        is_record = re.search(r"""["']\s*:""", text)  # Python would read numpy's ['a' 'b'] as ['ab'].
        with suppress(ValueError, RecursionError):
            return read_cell(json.loads(text))
        if is_record:
            with suppress(SyntaxError, TypeError, ValueError, RecursionError):
                return read_cell(ast.literal_eval(text))
            raise ValueError(f"{text[:80]!r} is no list of tags")
        if quoted := _QUOTED.findall(text):
            return read_cell([name for _, name in quoted])
        text = re.sub(r"^\(0\)$|[\[\](){}]|dtype=[^)]*", ";", printed[2]).strip(";")
    if separator and set(separator) <= set(_SEPARATORS):
        pattern = f"[;\n\r\t{separator}]"
    else:
        pattern = f"[\n\r\t{_SEPARATORS}]|{re.escape(separator or ';')}"
    tags = _names(re.split(pattern, text.replace("\xa0", " ")))
    for tag in tags:
        if any(tag.count(left) != tag.count(right) for left, right in ("[]", "{}", "()")):
            raise ValueError(
                f"{tag!r} has a bracket left open; if tags hold commas, give --tag-separator ';'"
            )
        if is_picture(tag):
            raise ValueError("a photo's name is among the tags; is a quote left open?")
    return Cell(whole=tags) if len(tags) == 1 and text.endswith(";") else Cell(text=tags)


def _items(value: Any, inside: bool = False) -> list[str]:
    """The names in nested lists, and in records such as Label Studio's, which hold other answers too."""
    if isinstance(value, Mapping):
        parts = [item for key, item in value.items() if _HOLDS_TAGS.fullmatch(str(key))]
        if value and not parts and not inside:
            raise ValueError(f"no tags among the keys {', '.join(map(str, value))}")
        return _items(parts, True)
    if isinstance(value, str) or not np.iterable(value):
        return [as_text(value)]
    return [name for item in value for name in _items(item, inside)]


def _names(parts: Iterable[str]) -> frozenset[str]:
    """In lower case, without quotes, bare punctuation, or any word for a missing value."""
    names = {re.sub(r"^['‘](.*)['’]$", r"\1", plain(part).strip('"“” ')) for part in parts}
    return frozenset(
        name
        for name in names
        if not _MISSING.fullmatch(name)
        and any(unicodedata.category(letter)[0] not in "PZ" for letter in name)
    )


def refuse_ambiguous(rows: Sequence[tuple[str, str, Cell]], known: Iterable[str], text: str) -> None:
    """Stop if a tag may be several. Each row is where it stands, its photo, and its tags.

    That is so if all its words are tags too. It is also so if its words occur elsewhere, unless more
    photos show how tags are separated than have such a tag alone. ``text`` is all the cells' text.
    """
    photos: dict[str, set[str]] = {}
    for _, photo, cell in rows:
        photos.setdefault(photo, set()).update(*cell)
    tags, whole = set().union(*photos.values()), set(known).union(*(cell.whole for _, _, cell in rows))
    tags |= whole
    several = sum(len(own) > 1 for own in photos.values())
    for joiner in _JOINERS:
        words = {tag: [word.strip() for word in tag.split(joiner)] for tag in tags}
        uses = Counter(word for own in words.values() for word in set(own))
        words = {tag: own for tag, own in words.items() if len(own) > 1 and tag not in whole}
        sure = {tag for tag, own in words.items() if tags.issuperset(own)}
        likely = {tag for tag, own in words.items() if tags & set(own) or all(uses[word] > 1 for word in own)}
        alone = [min(own) for own in photos.values() if len(own) == 1 and own <= likely]
        if doubted := sure | set(alone if len(alone) >= several else ()):
            where, tag = next(
                (where, min(cell.text & doubted)) for where, _, cell in rows if cell.text & doubted
            )
            used = "".join(mark for mark in _SEPARATORS if mark in text) or ";"
            raise InputError(
                f"{where}: {tag!r} may be one tag, or several separated by "
                f"{'spaces' if joiner == ' ' else repr(joiner)}. If several, give --tag-separator "
                f'"{joiner}"; if one, give --tag-separator "{used}". In Python, that is tag_separator.'
            )


def near_twins(tags: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs of tags that differ only by an English plural, punctuation or spacing."""
    bare = {tag: re.sub(r"[\s\0_.!?:'’-]", "", unicodedata.normalize("NFKC", tag)) for tag in sorted(tags)}
    forms = {
        tag: {word, f"{word}s", f"{word}es", re.sub("y$", "ies", word), re.sub("fe?$", "ves", word)}
        for tag, word in bare.items()
    }
    return [(a, b) for a, b in combinations(bare, 2) if bare[a] in forms[b] or bare[b] in forms[a]]
