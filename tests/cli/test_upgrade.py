from contextlib import closing

import msgspec

from farwatch.backends import LOCAL
from farwatch.backends.queues import RETIRED, WORK, Message
from farwatch.backends.sqlite import open_backend
from farwatch.results.work import Work
from farwatch.self_monitoring.depths import every_queue
from tests.support.processes import Serve
from tests.support.servers import wait_for


def test_serve_empties_the_retired_queues_of_an_old_data_folder(tmp_path):
    [jobs] = [queue for queue in RETIRED if RETIRED[queue] == WORK]
    body = msgspec.json.encode(Work(1, LOCAL, 0)).decode()
    with closing(open_backend(tmp_path / "data")) as backend:
        backend.queues.send(jobs, [Message(body), Message(body), Message(body, delay_s=2)], LOCAL)
        backend.queues.receive(jobs, LOCAL)  # The old server was killed while it held these.
        with Serve("--data", tmp_path / "data"):
            places = every_queue(backend, RETIRED)
            wait_for(lambda: not any(sum(backend.queues.depth(*place)) for place in places), 90)
        assert backend.queues.depth(WORK, LOCAL).dead == 0
