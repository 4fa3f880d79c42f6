"""An object's name may hold anything. These are forms of it that no format takes for a path or for syntax."""

import re
import unicodedata
from collections.abc import Iterable

LONGEST = 56
"""Characters. Blender keeps 63, and some readers have short buffers."""


def identifier(name: str) -> str:
    """ASCII letters, digits and underscores, with no digit first. It is empty if nothing is left."""
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", "".join(letters))
    return (f"_{plain}" if plain[:1].isdigit() else plain)[:LONGEST] if plain.strip("_") else ""


def word(name: str) -> str:
    """With _ for what ends a word or a line, starts a comment, joins two lines, or parts a path."""
    return "".join(each if each.isprintable() and each not in " #\\/" else "_" for each in name[:LONGEST])


def c_string(name: str) -> str:
    """Whole, but for nulls and halves of surrogate pairs, which UTF-8 in C cannot hold."""
    return re.sub("[\0\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", name)


def distinct(names: Iterable[str]) -> list[str]:
    """One that an earlier one has, in whatever case, gets _2, _3 and so on. The rest stay as they are."""
    names = list(names)
    taken, turns, result = {name.casefold() for name in names}, dict[str, int](), []
    for name in names:
        folded = name.casefold()
        turn = turns.get(folded, 0) + 1
        while turn > 1 and f"{folded}_{turn}" in taken:
            turn += 1
        turns[folded] = turn
        result.append(f"{name}_{turn}" if turn > 1 else name)
        taken.add(result[-1].casefold())
    return result
