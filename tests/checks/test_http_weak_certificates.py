"""Weak certificates of a private authority, judged by Chromium and by an HTTP check."""

import shlex
import ssl
import subprocess

import pytest
from playwright.sync_api import Error

from farwatch.checks.types import MONITOR_TYPES
from tests.support.browser import chromium, visit
from tests.support.http import verdict
from tests.support.programs import program
from tests.support.servers import Site

NAMED = "-addext subjectAltName=IP:127.0.0.1"
CASES = {
    "sound": (f"-newkey rsa:2048 {NAMED}", "up"),
    "only a common name": ("-newkey rsa:2048", "down tls_name_mismatch"),
    "SHA-1": (f"-newkey rsa:2048 -sha1 {NAMED}", "down tls_invalid"),
    "RSA of 1,024 bits": (f"-newkey rsa:1024 {NAMED}", "up"),
    "RSA of 768 bits": (f"-newkey rsa:768 {NAMED}", "down tls_invalid"),
}


@pytest.fixture(scope="module")
def browser(ca_file, tmp_path_factory):
    """It trusts the test authority, as a company's browsers trust its own."""
    home = tmp_path_factory.mktemp("home")
    (store := home / ".pki/nssdb").mkdir(parents=True)
    for action in (["-N", "--empty-password"], ["-A", "-n", "test", "-t", "C,,", "-i", ca_file]):
        subprocess.run([program("certutil"), "-d", f"sql:{store}", *action], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        with chromium() as started:
            yield started


@pytest.fixture
def serving(authority, ca_file, tmp_path):
    def context(case):
        authority.private_key_pem.write_to_path(tmp_path / "ca.key")
        command = (
            f"req -x509 -nodes -CA {ca_file} -CAkey ca.key -subj /CN=127.0.0.1 -keyout key -out leaf "
            f"-addext basicConstraints=CA:FALSE {CASES[case][0]}"
        )
        subprocess.run([program("openssl"), *shlex.split(command)], cwd=tmp_path, check=True)
        made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        made.set_ciphers("DEFAULT:@SECLEVEL=0")
        made.load_cert_chain(tmp_path / "leaf", tmp_path / "key")
        return made

    return context


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_is_chromiums_and_a_refused_server_gets_no_request(browser, check, serving, case):
    with Site(tls=serving(case)) as site, visit(browser) as page:
        outcomes = [verdict(check(url=site.url())) for _ in range(2)]
        requests = len(site.requests)
        try:
            shown = page.goto(site.url()).ok
        except Error as error:
            print(error)
            shown = False
        assert verdict(check(url=site.url(), verify_tls=False)) == "up"
    assert (shown, outcomes, requests) == (CASES[case][1] == "up", [CASES[case][1]] * 2, 2 * shown)


def test_a_recheck_examines_a_server_that_has_passed_lately(engine, check, serving):
    with Site(tls=serving("sound")) as site:
        assert verdict(check(url=site.url())) == "up"
        site.tls = serving("SHA-1")
        monitor = MONITOR_TYPES.parse({"name": "x", "url": site.url()})
        assert verdict(engine.submit([monitor], recheck=True).outcomes()[0]) == "down tls_invalid"
        assert verdict(check(url=site.url())) == "down tls_invalid"
