"""The guard as a pure function: nothing here opens a socket."""

from ipaddress import IPv4Address, IPv6Address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farwatch.checks.failure import Failure
from farwatch.checks.guard import Guard, is_public
from farwatch.fields.urls import parse_url

PRIVATE_BLOCKS = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16 224.0.0.0/3"
)
private = st.sampled_from(PRIVATE_BLOCKS.split()).flatmap(lambda block: st.ip_addresses(network=block))


def spellings(address):
    number, (a, b, c, d), text = int(address), address.packed, str(address)
    return [
        text,
        f"{text}.",
        str(number),
        hex(number),
        f"0{number:o}",
        f"{a}.{number & 0xFFFFFF}",
        f"{a}.{b}.{number & 0xFFFF}",
        f"0{a:o}.0X{b:X}.{c}.000{d:o}",
        "".join(f"%{byte:02x}" for byte in text.encode()),
        "".join("\u3002" if sign == "." else chr(0xFF10 + int(sign)) for sign in text),
        f"example.com@{text}",
        f"{text}\\@example.com",
        f"{text}#@example.com",
        f"[::ffff:{text}]",
        f"[0:0:0:0:0:FFFF:{number >> 16:X}:{number & 0xFFFF:X}]",
        f"[64:ff9b::{text}]",
        f"[2002:{number >> 16:x}:{number & 0xFFFF:x}::1]",
    ]


@given(private)
def test_a_private_address_is_refused_in_every_spelling_until_it_is_allowed(address):
    allowing = Guard([ip_network(address)])
    for spelling in spellings(address):
        host = parse_url(f"http://{spelling}/").host
        with pytest.raises(Failure, match=f"--allow-net {address}/32"):
            Guard().vet(host, [host])
        assert allowing.vet(host, [host]) == (host,)


@given(st.ip_addresses(v=4))
def test_every_spelling_gets_the_verdict_of_the_address_itself(address):
    verdicts = {is_public(parse_url(f"http://{spelling}/").host) for spelling in spellings(address)}
    assert verdicts == {is_public(str(address))}


@given(
    st.ip_addresses(v=4), st.sampled_from(["::", "::ffff:0:0:0", "64:ff9b:1::", "2001::", "fe80::5efe:0:0"])
)
def test_other_ways_to_wrap_ipv4_in_ipv6_are_always_refused(address, prefix):
    assert not is_public(str(IPv6Address(prefix) + int(address)))


@given(st.ip_addresses())
def test_nothing_passes_that_the_standard_library_calls_special(address):
    wrapped = address.version == 6 and (
        address.ipv4_mapped or address.sixtofour or address in ip_network("64:ff9b::/96")
    )
    if is_public(str(address)) and not wrapped:
        assert address.is_global
        assert not address.is_multicast


@pytest.mark.parametrize("block", ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "198.18.0.0/15"])
def test_the_neighbours_of_a_private_block_are_public(block):
    network = ip_network(block)
    edges = [network[0] - 1, network[0], network[-1], network[-1] + 1]
    assert [is_public(str(IPv4Address(edge))) for edge in edges] == [True, False, False, True]


def test_only_the_permitted_addresses_of_a_name_are_kept():
    assert Guard().vet("mixed.test", ["10.0.0.1", "11.0.0.1", "fd00::1", "2600::1"]) == (
        "11.0.0.1",
        "2600::1",
    )
