"""Responses at the edges of HTTP. Each of `SHOWN` says "Welcome", and each of `BROKEN` has its error code."""

import gzip
import zlib

from tests.support.http import raw

PAGE = b"<p>Welcome</p>"
GZIPPED = gzip.compress(PAGE)
GZIP, CHUNKED = b"Content-Encoding: gzip", b"Transfer-Encoding: chunked"
CHUNKS = b"4\r\nWelc\r\n3\r\nome\r\n"
BROTLI = b"\x8b\x06\x80" + PAGE + b"\x03"
ODD = b"a line with no colon"


def zstd_frame(content):
    """One block, stored as it is."""
    return (
        b"\x28\xb5\x2f\xfd\x20"
        + bytes([len(content)])
        + (len(content) << 3 | 1).to_bytes(3, "little")
        + content
    )


SHOWN = {
    "40 KB of headers": raw(*[b"X-Pad: " + b"a" * 1000] * 40),
    "one header of 150 KB": raw(b"X-Pad: " + b"a" * 150_000),
    "6000 headers": raw(*[b"X: a"] * 6000),
    "early hints": b"HTTP/1.1 103 Early Hints\r\nContent-Type: text/html; charset=utf-16\r\n\r\n" + raw(),
    "early hints, then an odd header": b"HTTP/1.1 103 Early Hints\r\n\r\n" + raw(ODD),
    "gzip": raw(GZIP, body=GZIPPED),
    "brotli": raw(b"Content-Encoding: br", body=BROTLI),
    "deflate": raw(b"Content-Encoding: deflate", body=zlib.compress(PAGE)),
    "raw deflate": raw(b"Content-Encoding: deflate", body=zlib.compress(PAGE, wbits=-15)),
    "raw deflate, odd header": raw(ODD, b"Content-Encoding: deflate", body=zlib.compress(PAGE, wbits=-15)),
    "zstd": raw(b"Content-Encoding: zstd", body=zstd_frame(PAGE)),
    "zstd in two frames": raw(
        b"Content-Encoding: zstd", body=zstd_frame(b"<p>Wel") + zstd_frame(b"come</p>")
    ),
    "brotli, odd header": raw(ODD, b"Content-Encoding: br", body=BROTLI),
    "brotli inside gzip": raw(b"Content-Encoding: br, gzip", body=gzip.compress(BROTLI)),
    "gzip in capitals": raw(b"Content-Encoding: X-GZIP", body=GZIPPED),
    "gzip with a file name": raw(
        GZIP, body=GZIPPED[:3] + b"\x08" + GZIPPED[4:10] + b"a.html\0" + GZIPPED[10:]
    ),
    "identity": raw(b"Content-Encoding: identity"),
    "a folded header": raw(b"X: a", b" b"),
    "no reason phrase": raw(status=b"HTTP/1.1 200"),
    "HTTP/1.0": raw(status=b"HTTP/1.0 200 OK", length=False),
    "100 Continue": b"HTTP/1.1 100 Continue\r\n\r\n" + raw(),
    "more than the length": raw() + b"<!-- more -->",
    "chunks and a length": raw(CHUNKED, b"Content-Length: 3", body=CHUNKS + b"0\r\n\r\n", length=False),
    "a chunk extension and a trailer": raw(
        CHUNKED, body=b"7;a=b\r\nWelcome\r\n0\r\nX: a\r\n\r\n", length=False
    ),
    "a negative length": raw(b"Content-Length: -1", length=False),
    "a space before the colon": raw(b"X : a"),
    "brotli with trailing garbage": raw(b"Content-Encoding: br", body=BROTLI + b"<!-- cached -->"),
    "gzip twice": raw(GZIP, GZIP, body=gzip.compress(GZIPPED)),
    "gzip with trailing garbage": raw(GZIP, body=GZIPPED + b"<!-- cached -->"),
    "gzip without its trailer": raw(GZIP, body=GZIPPED[:-8]),
    "gzip with a wrong checksum": raw(GZIP, body=GZIPPED[:-8] + bytes(8)),
    "a charset for an encoding": raw(b"Content-Encoding: UTF-8"),
    "an unknown transfer encoding": raw(b"Transfer-Encoding: binary"),
    "the same length twice": raw(b"Content-Length: 7"),
    "a length that is no number": raw(b"Content-Length: abc", length=False),
    "no length": raw(length=False),
    "a keyword split across chunks": raw(CHUNKED, body=CHUNKS + b"0\r\n\r\n", length=False),
    "chunks, odd header": raw(ODD, CHUNKED, body=CHUNKS + b"0\r\n\r\n", length=False),
    "a carriage return in a header": raw(b"X: a\rb"),
    "HTTP/1.2": raw(status=b"HTTP/1.2 200 OK"),
    "two spaces in the status line": raw(status=b"HTTP/1.1  200 OK"),
    "a blank line first": b"\r\n" + raw(),
    "bare line feeds": b"HTTP/1.1 200 OK\nX: a\n\nWelcome",
}
BROKEN = {
    "nothing": (b"", "empty_response"),
    "only early hints": (b"HTTP/1.1 103 Early Hints\r\n\r\n", "empty_response"),
    "another protocol": (b"SSH-2.0-OpenSSH\r\n", "protocol_error"),
    "a NUL in a header": (raw(b"X: a\0b"), "protocol_error"),
    "two lengths": (raw(b"Content-Length: 3"), "protocol_error"),
    "two locations": (raw(b"Location: /a", b"Location: /b", status=b"HTTP/1.1 302 Found"), "protocol_error"),
    "a bad chunk": (raw(CHUNKED, body=b"zz\r\n", length=False), "protocol_error"),
    "400 KB of headers": (raw(*[b"X: " + b"a" * 1000] * 400), "headers_too_large"),
    "one header of 400 KB": (raw(b"X: " + b"a" * 400_000), "headers_too_large"),
    "plain text labelled gzip": (raw(GZIP), "bad_encoding"),
    "plain text labelled brotli": (raw(b"Content-Encoding: br", body=PAGE * 9), "bad_encoding"),
    "plain text labelled zstd": (raw(b"Content-Encoding: zstd"), "bad_encoding"),
    "gzip labelled twice": (raw(GZIP, GZIP, body=GZIPPED), "bad_encoding"),
    "a short body": (raw(b"Content-Length: 99", length=False), "incomplete_response"),
    "a short body, odd header": (raw(ODD, b"Content-Length: 99", length=False), "incomplete_response"),
    "no last chunk": (raw(CHUNKED, body=CHUNKS, length=False), "incomplete_response"),
}
