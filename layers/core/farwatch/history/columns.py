"""Columns of integers as bytes: the one codec under the tail, raw results, rollups and timelines.

A column is stored less a base, as planes: every value's low byte, then every value's next byte.
Planes of small numbers compress well, and one value can be read without unpacking the rest.
"""

import sys
import zlib
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import sub

from msgspec import Struct

_WORD = 8
_PICK_COST = 16
"""Reading one value alone takes about as long as unpacking this many."""
assert sys.byteorder == "little", "planes are cut from native words"


class PackedColumn(Struct, gc=False):
    count: int
    least: int
    planes: bytes

    def read(self, positions: Sequence[int] | None = None) -> list[int]:
        """All its values by default."""
        count, least, planes = self.count, self.least, self.planes
        if not planes:
            return [least] * (count if positions is None else len(positions))
        if positions is not None and len(positions) * _PICK_COST < count:
            return [least + int.from_bytes(planes[position::count], "little") for position in positions]
        values = list(planes) if len(planes) == count else _interleave(planes, count)
        if positions is not None:
            values = [values[position] for position in positions]
        return [value + least for value in values] if least else values


class Columns(Struct, array_like=True, gc=False):
    shapes: list[tuple[int, int, int]]
    """Each column's length, base and number of planes."""
    planes: bytes

    def cut(self) -> list[PackedColumn]:
        planes, start, columns = zlib.decompress(self.planes, -zlib.MAX_WBITS), 0, []
        for count, least, width in self.shapes:
            columns.append(PackedColumn(count, least, planes[start : start + count * width]))
            start += count * width
        return columns

    def unpack(self) -> list[list[int]]:
        return [column.read() for column in self.cut()]


def pack_columns(columns: Iterable[Sequence[int]]) -> Columns:
    shapes, planes = [], []
    for column in columns:
        least, most = bounds(column)
        width = ((most - least).bit_length() + 7) // 8
        if least > 0 and most < 256**width:  # It fits as it is, which spares adding the minimum back.
            least = 0
        shapes.append((len(column), least, width))
        if width:
            words = array("Q", [value - least for value in column] if least else column).tobytes()
            planes += [words[byte::_WORD] for byte in range(width)]
    packer = zlib.compressobj(4, wbits=-zlib.MAX_WBITS, strategy=zlib.Z_FILTERED)
    # A long plane gets a block, and so a Huffman code, of its own. For a short one that costs more.
    parts = [
        packer.compress(plane) + (packer.flush(zlib.Z_BLOCK) if len(plane) > 100 else b"") for plane in planes
    ]
    return Columns(shapes, b"".join(parts) + packer.flush())


def bounds(values: Sequence[int]) -> tuple[int, int]:
    """The least and the most. Many columns hold one value, and counting it is faster than comparing."""
    first = values[0] if values else 0
    if not values or (first == values[-1] and values.count(first) == len(values)):
        return first, first
    return min(values), max(values)


def deltas(values: Sequence[int]) -> list[int]:
    """The inverse of `itertools.accumulate`."""
    return list(map(sub, values, chain([0], values)))


def numbered(texts: Sequence[str]) -> tuple[list[str], list[int]]:
    """The distinct texts, and each one's position among them."""
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == 1:
        return distinct, [0] * len(texts)
    if len(distinct) == len(texts):
        return distinct, list(range(len(texts)))
    positions = {text: position for position, text in enumerate(distinct)}
    return distinct, list(map(positions.__getitem__, texts))


def _interleave(planes: bytes, count: int) -> list[int]:
    words = bytearray(count * _WORD)
    for byte in range(len(planes) // count):
        words[byte::_WORD] = planes[byte * count : (byte + 1) * count]
    return array("Q", words).tolist()
