"""A damaged file or value is noticed, and never read as something else."""

import gzip
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import pytest
from hypothesis import strategies as st

from farwatch.drain.decode import decode_batch
from farwatch.history.series import PHASES, Series, decode_checks, encode_checks
from farwatch.locations.protocol import AssignedGroup, Assignment, ManifestPart, Turn
from farwatch.results.batch import Batch, Result
from farwatch.results.outcome import Outcome
from farwatch.results.work import Cadence, Task
from farwatch.store.vault import Unreadable, vault
from farwatch_cli.agent.folder import CachedManifest, Folder
from farwatch_cli.agent.link import Unreachable, decode_part
from farwatch_cli.agent.spool import Spool
from tests.fuzz.mutants import AWKWARD_TEXT, fuzz, mutants

encode = msgspec.msgpack.encode

RESULT = Result("0123456789abcdef", "default", 0, 1, 5, Outcome("down", 6, error="timeout", detail="slow"))


@fuzz(mutants(encode(Batch(1, "node", "here", [RESULT] * 3))))
def test_a_payload_is_read_or_parked_and_no_result_is_in_neither(payload):
    batch, parked = decode_batch(payload)
    if batch is None:
        assert [body for body, _ in parked] == [payload]
        return
    count = msgspec.msgpack.Decoder(msgspec.defstruct("Results", [("results", list[msgspec.Raw])])).decode
    assert len(batch.results) + sum(len(count(body).results) for body, _ in parked) == len(
        count(payload).results
    )


def test_a_spool_gives_back_whole_entries_in_order_and_goes_on_working(tmp_path):
    entries = [b"first", b"second", b"third"]
    Spool(tmp_path, 10**6).append(entries, 1)
    [file] = tmp_path.iterdir()

    @fuzz(mutants(file.read_bytes()), examples=50)
    def recover(content):
        with TemporaryDirectory(dir=tmp_path) as folder:
            Path(folder, file.name).write_bytes(content)
            spool = Spool(Path(folder), 10**6)
            spool.append([b"new"], 2)
            assert spool.take(10, 10**6).entries == [*entries[: spool.pending - 1], b"new"]

    recover()


@fuzz(mutants(encode(CachedManifest("office@default", True, [Turn(("a",), ("b",), ("a",))], {0: b"part"}))))
def test_a_cached_manifest_is_read_or_ignored(tmp_path, content):
    (tmp_path / "manifest").write_bytes(content)
    assert isinstance(Folder(tmp_path).load("manifest", CachedManifest), CachedManifest | None)


def test_a_part_of_a_manifest_is_read_or_fetched_again():
    task = Task("0123456789abcdef", "default", 0, 1, b"")
    whole = ManifestPart(
        "stamp", [AssignedGroup(Cadence(60, 0, ("office",)), [Assignment(task, b"{}", b"ticket")])]
    )
    compress = partial(gzip.compress, mtime=0)
    intact = compress(encode(whole))

    @fuzz(mutants(encode(whole)).map(compress) | mutants(intact))
    def read(packed):
        try:
            assert isinstance(decode_part(packed), ManifestPart)
        except Unreachable:
            assert packed != intact

    read()


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_sealed_value_opens_to_what_was_sealed_or_not_at_all(backend):
    keys = vault(backend, "checks")
    sealed = keys.seal(b"secret", "default")

    @fuzz(mutants(sealed))
    def open_it(damaged):
        try:
            assert keys.open(damaged, "default") == b"secret"
        except Unreadable:
            assert damaged != sealed

    open_it()


numbers, texts = st.integers(0, 2**42), st.sampled_from(AWKWARD_TEXT)
rows = st.tuples(numbers, st.integers(0, 3), *[numbers] * (3 + len(PHASES)), texts, texts)


@fuzz(st.dictionaries(texts, st.lists(rows, min_size=1, max_size=3), max_size=2), examples=50)
def test_any_results_read_back_from_history_as_they_were_written(by_location):
    checks = {name: Series(*map(list, zip(*sorted(each), strict=True))) for name, each in by_location.items()}
    assert decode_checks(encode_checks(checks)) == checks
