"""Standing in, for a moment, for a slow part of Taichi's Python. Taichi's version is pinned."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def patched(owner: object, name: str, stand_in: object) -> Iterator[None]:
    original = vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)  # keeps staticmethod
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)
