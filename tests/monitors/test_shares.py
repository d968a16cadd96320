"""A shard does not remember every node that it has ever had."""

from types import SimpleNamespace

from farwatch.fields.times import DAY_MS
from farwatch.monitors.shards import Shard, Share, restamp


def test_a_share_that_has_long_been_empty_goes_at_the_next_change():
    shares = {"removed": Share(), "idle": Share(changed_ms=25 * DAY_MS), "busy": Share(groups=1)}
    shard = Shard(0, shares=shares)
    restamp(shard, None, SimpleNamespace(sealed=b"", groups=list), 31 * DAY_MS)
    assert list(shard.shares) == ["idle", "busy"]
