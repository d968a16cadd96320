from itertools import permutations

import pytest

from farwatch.results.facts import MAX_ANSWER_CHARS, MAX_ANSWERS
from tests.support.dns import SERVFAIL, SILENT, StubDns
from tests.support.servers import closed_port


@pytest.fixture
def ask(check, dns):
    def run(record, served, **expect):
        dns.zone["site.test"] = {record: served}
        return check(type="dns", host="Site.test.", record=record, expect=expect)

    return run


@pytest.mark.parametrize(
    ("record", "served", "written", "reported"),
    [
        ("A", "192.0.2.1", " 192.0.2.1", "192.0.2.1"),
        ("AAAA", "2001:db8::1", "2001:DB8:0::0001", "2001:db8::1"),
        ("CNAME", "Edge.CDN.test.", "edge.cdn.TEST", "edge.cdn.test"),
        ("CNAME", "xn--bcher-kva.test.", "bücher.test.", "xn--bcher-kva.test"),
        ("MX", "10 Mail.site.test.", "10  mail.site.test.", "10 mail.site.test"),
        ("MX", "10 mail.site.test.", "MAIL.site.test", "10 mail.site.test"),
        ("MX", "0 .", "0 .", "0 ."),
        ("NS", "NS1.site.test.", "ns1.site.test.", "ns1.site.test"),
        ("TXT", '"v=DKIM1; p=Ab" "Cd"', "v=dkim1; p=abcd", "v=DKIM1; p=AbCd"),
        ("TXT", '"one " "two"', '"one " "two"', "one two"),
        ("TXT", r'"gr\195\188n"', "GRÜN", "grün"),
        ("CAA", '0 issue "ca.test; id=1"', '0 ISSUE "ca.test; id=1"', "0 issue ca.test; id=1"),
        (
            "SOA",
            "NS.test. me.test. 4000000000 1 2 3 4",
            "ns.test. me.test. 4000000000 1 2 3 4",
            "ns.test me.test 4000000000 1 2 3 4",
        ),
        ("SRV", "10 5 5060 SIP.test.", "10 5 5060 sip.test.", "10 5 5060 sip.test"),
    ],
)
def test_each_record_type_is_compared_in_one_spelling(ask, record, served, written, reported):
    outcome = ask(record, [served], values=written, exact=True)
    assert (outcome.status, outcome.facts.dns.answers) == ("up", (reported,))


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("192.0.2.1", "1.2.0.192.in-addr.arpa"),
        ("1.2.0.192.in-addr.arpa", "1.2.0.192.in-addr.arpa"),
        ("2001:db8::1", "1." + "0." * 23 + "8.b.d.0.1.0.0.2.ip6.arpa"),
    ],
)
def test_a_ptr_record_is_checked_by_address_or_by_name(check, dns, host, name):
    dns.zone[name] = {"PTR": ["Mail.site.test."]}
    outcome = check(type="dns", host=host, record="ptr", expect={"values": "mail.site.test.", "exact": True})
    assert (outcome.status, outcome.facts.dns.answers) == ("up", ("mail.site.test",))


def test_rotating_records_are_always_up_and_give_the_same_facts(ask):
    orders = permutations(["192.0.2.1", "192.0.2.2", "192.0.2.3"])
    outcomes = [ask("A", list(order), values="192.0.2.2") for order in orders]
    assert {(outcome.status, outcome.facts.dns) for outcome in outcomes} == {("up", outcomes[0].facts.dns)}


@pytest.mark.parametrize(
    ("expect", "detail"),
    [
        ({"contains": "B.test."}, None),
        ({"values": ["20 b.test", "a.test"], "exact": True}, None),
        ({"contains": "c.test"}, "no record contains 'c.test'"),
        ({"values": ["10 b.test"]}, "'10 b.test' is missing"),
        ({"values": ["a.test"], "exact": True}, "'20 b.test' is not expected"),
    ],
)
def test_an_unmet_expectation_is_named_and_the_answer_is_kept(ask, expect, detail):
    outcome = ask("MX", ["20 b.test.", "10 a.test."], **expect)
    assert outcome.error == (detail and "dns_mismatch")
    assert outcome.detail == (detail and f"{detail}; the answer is 10 a.test, 20 b.test")
    assert outcome.facts.dns.answers == ("10 a.test", "20 b.test")


def test_a_long_answer_comes_over_tcp_and_is_judged_whole_but_stored_cut(ask, dns):
    served = [f'"{number:02}{"x" * 240}" "end{number}"' for number in range(40)]
    outcome = ask("TXT", served, contains="xend39")
    facts = outcome.facts.dns
    assert (outcome.status, dns.questions) == ("up", [("site.test", "TXT")] * 2)
    assert (facts.count, len(facts.answers), len(facts.answers[0])) == (40, MAX_ANSWERS, MAX_ANSWER_CHARS)
    changed = ask("TXT", [*served[:-1], served[-1].replace("end", "END")]).facts.dns
    assert changed.digest == facts.digest
    changed = ask("TXT", [*served[:-1], served[-1].replace("end", "new")]).facts.dns
    assert changed.answers == facts.answers
    assert changed.digest != facts.digest


def test_a_new_serial_is_a_new_answer(ask):
    before, after = (ask("SOA", [f"ns.test. me.test. {serial} 1 2 3 4"]).facts.dns for serial in (1, 2))
    assert before.digest != after.digest


def test_underscores_international_names_and_aliases_are_looked_up(check, dns):
    dns.zone = {
        "s1._domainkey.site.test": {"CNAME": ["xn--bcher-kva.test."]},
        "xn--bcher-kva.test": {"TXT": ["key"]},
    }
    for host in ("s1._domainkey.site.test", "bücher.test"):
        assert check(type="dns", host=host, record="txt").facts.dns.answers == ("key",)
    assert check(type="dns", host="s1._domainkey.site.test", record="MX").error == "dns_not_found"


def test_a_missing_name_or_record_is_down_with_an_empty_answer(check, dns):
    dns.zone["site.test"] = {"A": ["192.0.2.1"]}
    for host, detail in (("site.test", "site.test has no MX record"), ("no.test", "no.test does not exist")):
        outcome = check(type="dns", host=host, record="MX")
        assert (outcome.status, outcome.detail, outcome.facts.dns.count) == ("down", detail, 0)


def test_our_own_resolver_failing_is_unknown(check, dns):
    dns.default = SERVFAIL
    outcome = check(type="dns", host="site.test")
    assert (outcome.status, outcome.error, outcome.facts) == ("unknown", "dns_failure", None)


def test_a_name_whose_servers_fail_is_down(check, dns):
    dns.zone["site.test"] = SERVFAIL
    outcome = check(type="dns", host="site.test")
    assert (outcome.status, outcome.error, outcome.facts) == ("down", "dns_failure", None)


def test_a_named_server_is_asked_instead_of_the_resolver(check, dns):
    dns.zone["ns.site.test"] = {"A": ["127.0.0.2", "127.0.0.1"]}
    with StubDns({"site.test": {"A": ["192.0.2.7"]}}) as own:
        for server in (own.endpoint, f"ns.site.test:{own.port}"):
            outcome = check(type="dns", host="site.test", name_server=server)
            assert outcome.facts.dns.answers == ("192.0.2.7",)
            assert outcome.timings.first_byte > 0
    assert ("site.test", "A") not in dns.questions


def test_a_named_server_that_is_silent_or_closed_is_down(check):
    with StubDns({"site.test": SILENT}) as own:
        for server in (own.endpoint, f"127.0.0.1:{closed_port()}"):
            outcome = check(type="dns", host="site.test", name_server=server, timeout="200ms")
            assert (outcome.status, outcome.error) == ("down", "dns_failure")


@pytest.mark.parametrize(
    ("record", "served", "contains", "status"),
    [
        ("A", "192.0.2.15", "192.0.2.1", "down"),
        ("A", "192.0.2.15", "192.0.2.15", "up"),
        ("A", "192.0.2.15", "192.0.2", "up"),
        ("AAAA", "2001:db8::15", "2001:db8::1", "down"),
        ("AAAA", "2001:db8::15", "2001:DB8:0::0015", "up"),
        ("AAAA", "2001:db8::15", "2001:db8::", "up"),
    ],
)
def test_a_whole_address_is_not_found_inside_another(ask, record, served, contains, status):
    assert ask(record, [served], contains=contains).status == status
