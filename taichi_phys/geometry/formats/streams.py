"""Runs of numbers whose counts the file itself gives, as text or in binary."""

import numpy as np

from taichi_phys.arrays import Array, Floats, Ints
from taichi_phys.geometry.formats import Malformed


class Stream:
    """Text, or binary if it has a byte order. `name` is what messages call this part of the file."""

    def __init__(self, name: str, data: bytes, byte_order: str | None = None) -> None:
        self._name, self._byte_order, self._at = name[:40], byte_order, 0
        self._data = np.frombuffer(data, np.uint8) if byte_order else self._parsed(data)

    def take(self, count: int, kind: str) -> Array:
        """`kind` is how binary stores them, as NumPy names it. They come back with 64 bits."""
        stored = np.dtype(f"{self._byte_order or '='}{kind}")
        values = self._next(count * stored.itemsize).view(stored) if self._byte_order else self._next(count)
        return values.astype(float) if stored.kind == "f" else self.whole(values)

    def rows(self, count: int, width: int, kind: str) -> Array:
        self._require_fit(count, width)
        return self.take(count * width, kind).reshape(count, width)

    def named_rows(self, count: int, width: int) -> tuple[Ints, Floats]:
        """Rows that each start with their own number, which in binary has 32 bits."""
        if not self._byte_order:
            rows = self.rows(count, 1 + width, "f8")
            return self.whole(rows[:, 0]), rows[:, 1:]
        self._require_fit(count, width)
        rows = self._next(count * (4 + 8 * width)).reshape(count, 4 + 8 * width)
        names, values = (
            rows[:, :4].copy().view(f"{self._byte_order}i4"),
            rows[:, 4:].copy().view(f"{self._byte_order}f8"),
        )
        return self.whole(names.ravel()), values.astype(float)

    def written_count(self) -> int:
        """A count that is a line of text, even in binary."""
        if not self._byte_order:
            return self.counts(1)[0]
        line = self.raw(self._data[self._at :][:32].tobytes().find(b"\n") + 1)
        return Stream(self._name, line).written_count()

    def raw(self, size: int) -> bytes:
        return self._next(size).tobytes()

    def counts(self, count: int, kind: str = "i4") -> list[int]:
        return self.take(count, kind).tolist()

    def rest(self, kind: str) -> Array:
        width = np.dtype(kind).itemsize if self._byte_order else 1
        return self.take((len(self._data) - self._at) // width, kind)

    def whole(self, values: Array) -> Ints:
        integers = values.astype(np.int64)
        if values.dtype.kind == "f" and len(others := values[integers != values]):
            raise Malformed(
                f"has {others[0]:g} in {self._name}, where a whole number belongs. Export it again."
            )
        return integers

    def finish(self) -> None:
        spare = self._data[self._at :]
        if len(spare.tobytes().strip() if self._byte_order else spare):
            raise Malformed(f"has more numbers in {self._name} than its counts say. Export it again.")

    def _require_fit(self, count: int, width: int) -> None:
        """No rows take no room, however wide they are said to be."""
        if count < 0 or not 0 < width < 2**20:
            raise self._wrong_count()

    def _wrong_count(self) -> Malformed:
        return Malformed(f"is cut short, or has a wrong count, in {self._name}. Export it again.")

    def _next(self, size: int) -> Array:
        if not 0 <= size <= len(self._data) - self._at:
            raise self._wrong_count()
        self._at += size
        return self._data[self._at - size : self._at]

    def _parsed(self, data: bytes) -> Array:
        try:
            return np.array(data.decode(errors="replace").split(), float)
        except ValueError as error:
            word = str(error).rpartition(": ")[2][:40]
            raise Malformed(
                f"has {word} in {self._name}. Write numbers like 1.5, with spaces between."
            ) from None


def rows_named(names: Ints, wanted: Ints) -> Ints:
    """Where each wanted node is, among nodes that the file numbers in its own way."""
    distinct, first = np.unique(names, return_index=True)
    if len(distinct) < len(names):
        raise Malformed(f"has two nodes numbered {np.delete(names, first)[0]}. Export it again.")
    if len(missing := wanted[~np.isin(wanted, distinct)]):
        raise Malformed(f"has a cell with node {missing[0]}, but no such node. Export it again.")
    return first[np.searchsorted(distinct, wanted)]
