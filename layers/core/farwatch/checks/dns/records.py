"""DNS records as people write them, reduced to the spelling in which answers are reported."""

import ipaddress
import re
import socket
from functools import lru_cache
from typing import Literal

from farwatch.fields.urls import normalise_host

RecordType = Literal["A", "AAAA", "CNAME", "MX", "NS", "TXT", "CAA", "SOA", "SRV", "PTR"]

_EXAMPLES = {
    "A": "192.0.2.1",
    "AAAA": "2001:db8::1",
    "CNAME": "www.example.com",
    "PTR": "mail.example.com",
    "NS": "ns1.example.com",
    "MX": "10 mail.example.com",
    "SRV": "10 5 5060 sip.example.com",
    "SOA": "ns1.example.com hostmaster.example.com 2026010101 7200 900 1209600 300",
    "CAA": "0 issue letsencrypt.org",
}
_QUOTED = r'"((?:[^"\\]|\\.)*)"'


@lru_cache(maxsize=4096)
def normalise_record(record: RecordType, text: str) -> str:
    """An MX or SRV record may be given as its host alone."""
    if record == "TXT":
        return _unquoted(text)
    try:
        return _normalise(record, text)
    except ValueError:
        raise ValueError(
            f"{text[:80]!r} is not a valid {record} record, such as {_EXAMPLES[record]}"
        ) from None


def record_name(text: str) -> str:
    """A name inside a record. The root, as in a null MX, is a dot."""
    return text.lower().removesuffix(".") or "."


def _normalise(record: RecordType, text: str) -> str:
    match record, text.split():
        case "A", [address]:
            return str(ipaddress.IPv4Address(address))
        case "AAAA", [address]:
            # Python's own spelling of a mapped address differs between releases.
            return socket.inet_ntop(socket.AF_INET6, ipaddress.IPv6Address(address).packed)
        case (("CNAME" | "NS" | "PTR" | "MX" | "SRV"), [host]):
            return _host(host)
        case ("MX", [_, _] as words) | ("SRV", [_, _, _, _] as words):
            return " ".join([*map(_number, words[:-1]), _host(words[-1])])
        case "SOA", [server, mailbox, *numbers] if len(numbers) == 5:
            return " ".join([_host(server), record_name(mailbox), *map(_number, numbers)])
        case "CAA", [flags, tag, _, *_]:
            return f"{_number(flags)} {tag.lower()} {_unquoted(text.split(maxsplit=2)[2].strip())}".rstrip()
        case "CAA", [flags, tag]:
            return f"{_number(flags)} {tag.lower()}"
    raise ValueError


def _host(text: str) -> str:
    return text if text == "." else record_name(normalise_host(text))


def _number(text: str) -> str:
    return str(int(text))


def _unquoted(text: str) -> str:
    """Strings in quotes, as `dig` prints them, are joined."""
    if not re.fullmatch(rf"(?:{_QUOTED}\s*)+", text):
        return text
    return re.sub(r'\\(["\\;])', r"\1", "".join(re.findall(_QUOTED, text)))
