"""Options that take several numbers, parted by spaces or by commas."""

import re
from typing import Any

from typer.core import TyperCommand

NUMERIC = re.compile(r"[-+−]?(\.?\d[-+−\d.,eE ]*|nan|inf)", re.IGNORECASE)


class NumberLists(TyperCommand):
    """Joins the numbers after an option whose metavar has several words, so that -0.3 is no option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {name for each in self.params if " " in (each.metavar or "") for name in each.opts}
        joined: list[str] = []
        for word in args:
            option, equals, _ = joined[-1].partition("=") if joined else ("", "", "")
            if option in lists and NUMERIC.fullmatch(word):
                joined[-1] += (" " if equals else "=") + word
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)
