"""`farwatch serve` answers from many threads, and its first requests can arrive together."""

import subprocess
import sys

TOGETHER = """
from concurrent.futures import ThreadPoolExecutor
from farwatch_functions.api.route_table import all_routes

with ThreadPoolExecutor(8) as threads:
    tables = list(threads.map(lambda _: all_routes(), range(8)))
assert all(table == all_routes() for table in tables)
"""


def test_threads_that_ask_at_once_all_get_the_whole_route_table():
    # A new process, because this one may have built the table already.
    done = subprocess.run([sys.executable, "-c", TOGETHER], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
