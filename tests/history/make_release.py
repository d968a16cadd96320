"""`python -m tests.history.make_release [NAME]`: save a small data folder, and what it reads as."""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from farwatch import __version__
from farwatch.backends.sqlite import open_backend
from farwatch.history.statistics import monitor_stats
from farwatch_cli.local.archive import back_up
from tests.history.test_commands import RELEASES
from tests.history.test_exactness import story
from tests.support.clock import FakeClock
from tests.support.history import compacted, hand_in, result


def main(name=__version__):
    clock, file = FakeClock(), RELEASES / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as folder, closing(open_backend(Path(folder), clock=clock)) as backend:
        monitor = story(backend, clock)
        compacted(backend)
        clock.advance(600)
        hand_in(backend, [result(monitor, clock.ms, 70, "degraded", interval_s=600)])
        saved = {"now_ms": clock.ms, "stats": monitor_stats(backend, monitor, "7d")}
        file.unlink(missing_ok=True)
        back_up(Path(folder), file)
    (RELEASES / f"{name}.json").write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
