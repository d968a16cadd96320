"""Messages that wait in the queues of the released stacks while they are upgraded."""

from farwatch.backends.queues import ALERTS, MAX_DELAY_S, RETIRED, Message
from farwatch_infra import account
from rehearsal.stage import feed

_PLANTED = {"waiting", "delayed", "dead"}
_STAYS = '{"type": "canary/1", "as_of_ms": 0}'


def plant_messages(stage, region):
    """In each queue that is retired, and in one that stays. Nothing reads them until they are looked at."""
    queues = stage.backend.queues
    for old, new in RETIRED.items():
        place = region if old.regional else None
        for queue in (old, new):
            feed(stage, queue, [place or stage.settings.home_region], enabled=False)
        queues.send(old, [Message("waiting"), Message("delayed", 60)], place)
        _bury(stage, old, place, "dead")
    queues.send(ALERTS, [Message(_STAYS, MAX_DELAY_S)])
    _bury(stage, ALERTS, None, _STAYS)


def find_messages(stage, region):
    queues = stage.backend.queues
    for old, new in RETIRED.items():
        place, found = region if old.regional else None, []
        while messages := queues.receive(new, place):
            found += messages
        assert sorted(message.body for message in found if message.body in _PLANTED) == sorted(_PLANTED)
        assert not sum(queues.depth(old, place))
        for message in found:
            if message.body in _PLANTED:
                queues.delete(new, [message.receipt], place)
            else:
                queues.retry_after(new, message.receipt, 0, place)
        feed(stage, new, [place or stage.settings.home_region], enabled=True)
    assert queues.depth(ALERTS).delayed
    assert "1 dead letters" in stage.farwatch("redrive", "--aws")


def _bury(stage, queue, region, body):
    sqs = account.client("sqs", region or stage.settings.home_region)
    url = sqs.get_queue_url(QueueName=stage.settings.names("").dead_letter_queue(queue))["QueueUrl"]
    sqs.send_message(QueueUrl=url, MessageBody=body)
