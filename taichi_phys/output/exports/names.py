"""An object's name may hold anything. These are forms of it that no format takes for a path or for syntax."""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import quote

LONGEST = 56
"""Characters. Blender keeps 63, and some readers have short buffers."""


def identifier(name: str) -> str:
    """ASCII letters, digits and underscores, with no digit first. It is empty if nothing is left."""
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    plain = re.sub(r"[^A-Za-z0-9_]+", "_", "".join(letters))
    return (f"_{plain}" if plain[:1].isdigit() else plain)[:LONGEST] if plain.strip("_") else ""


def escaped(name: str, unsafe: str = "") -> str:
    """With %XX as in a URL, for what cannot be printed, for `unsafe`, and for the % itself."""
    return "".join(
        letter
        if letter.isprintable() and letter not in unsafe + "%"
        else quote(letter, safe="", errors="surrogatepass")
        for letter in name
    )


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
