"""The message for a name that does not exist."""

import difflib
from collections.abc import Iterable


def unknown(complaint: str, name: object, known: Iterable[object]) -> str:
    """Finish a complaint with the name, then the nearest known name or else all of them."""
    known = list(known)
    nearest = difflib.get_close_matches(str(name), [k for k in known if isinstance(k, str)], n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"use {', '.join(map(repr, known))}"
    return f"{complaint} {name!r}; {hint}" if known else f"{complaint} {name!r}"
