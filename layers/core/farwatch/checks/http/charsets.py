"""Reading a body as text, in the encoding that a browser would choose."""

import codecs
import contextlib
import re
from functools import lru_cache

import webencodings  # type: ignore[import-untyped]

PRESCAN_BYTES = 4096
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_ANY_BOM = tuple(_BOMS)
_IN_HEADER = re.compile(r"charset\s{0,9}=\s{0,9}[\"']?([\w.:-]{1,40})", re.IGNORECASE | re.ASCII)
_IN_MARKUP = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*[\"']?([\w.:-]{1,40}))",
    re.IGNORECASE | re.DOTALL,
)


@lru_cache(maxsize=256)
def _codec(label: str) -> str | None:
    """Python's name for a label of the Encoding Standard."""
    encoding = webencodings.lookup(label)
    if not encoding or encoding.name in ("replacement", "x-user-defined"):
        return None
    # The standard reads GBK with the decoder of its superset.
    return "gb18030" if encoding.name == "gbk" else str(encoding.codec_info.name)


def declared_codec(body: bytes, content_type: str) -> str | None:
    """A byte order mark outranks the header, which outranks the markup."""
    if body.startswith(_ANY_BOM):
        return next(codec for bom, codec in _BOMS.items() if body.startswith(bom))
    if (named := _IN_HEADER.search(content_type)) and (codec := _codec(named[1])):
        return codec
    if is_markup(content_type):
        for label in _IN_MARKUP.findall(body, 0, PRESCAN_BYTES):
            if codec := _codec(label.decode()):
                # Markup that could be read as ASCII is not UTF-16, whatever it says.
                return "utf-8" if codec.startswith("utf-16") else codec
    return None


def is_markup(content_type: str) -> bool:
    return not content_type or "html" in content_type or "xml" in content_type


class Transcoder:
    """Turns a body into UTF-8, piece by piece. UTF-8 passes untouched, so the result may hold bad bytes."""

    def __init__(self, start: bytes, content_type: str) -> None:
        self._decoder: codecs.IncrementalDecoder | None = None
        self._known = False
        self._first = True
        if codec := declared_codec(start, content_type):
            self._use(codec)

    def feed(self, piece: bytes) -> bytes:
        if not (self._known or piece.isascii()):
            self._use(_guessed_codec(piece))
        if self._decoder:
            try:
                piece = self._decoder.decode(piece).encode(errors="replace")
            except UnicodeError:  # ISO-2022 refuses a long unfinished escape, even with `replace`.
                self._decoder.reset()
        first, self._first = self._first, False
        return piece.removeprefix(codecs.BOM_UTF8) if first else piece

    def _use(self, codec: str) -> None:
        self._known = True
        self._decoder = None if codec == "utf-8" else codecs.getincrementaldecoder(codec)("replace")


def as_utf8(body: bytes, content_type: str) -> bytes:
    return Transcoder(body, content_type).feed(body)


def json_as_text(body: bytes, content_type: str) -> str:
    """JSON is UTF-8 whatever its label says, so the label counts only for a body that cannot be."""
    if b"\0" not in body[:2]:  # UTF-16 with no byte order mark is valid UTF-8.
        with contextlib.suppress(UnicodeDecodeError):
            return body.decode("utf_8_sig")
    return as_utf8(body, content_type).decode(errors="replace")


def _guessed_codec(piece: bytes) -> str:
    # Leaves out a last character that is cut. A few bad bytes among good UTF-8 do not make it Latin.
    text = codecs.utf_8_decode(piece, "replace")[0]
    return "cp1252" if "\ufffd" in text and text.replace("\ufffd", "").isascii() else "utf-8"
