"""One holder at a time, whatever happens to the holder or to the clock."""

import pytest
from msgspec import Struct

from farwatch.backends.errors import Conflict
from farwatch.backends.table import ABSENT
from farwatch.store.collection import Collection
from farwatch.store.lease import Lease, Lock
from farwatch.workspaces.errors import Throttled
from farwatch.workspaces.throttle import Rate, occupy, throttle


class Work(Struct):
    done: int = 0
    until_ms: int = 0


@pytest.fixture
def lease(unregistered):
    return Lease(Collection("work", "{name}", Work, "Work"), 60_000)


@pytest.fixture
def lock(unregistered):
    return Lock("locks", "{name}", "Locks", 60_000)


@pytest.fixture(params=["lease", "lock"])
def acquire(request, backend, lease, lock):
    if request.param == "lock":
        return lambda name="a": lock.acquire(backend, name)
    return lambda name="a": lease.acquire(backend, name, new=Work())


def test_there_is_one_holder_until_it_gives_up(acquire):
    hold = acquire()
    assert not acquire()
    assert acquire("another")
    hold.give_up()
    assert acquire()


def test_a_holder_that_ran_out_cannot_write_or_free_the_next_holder(acquire, backend, clock):
    late = acquire()
    clock.advance(59)
    assert not acquire()
    assert late.left_ms() == 1000
    clock.advance(2)
    assert acquire()
    with pytest.raises(Conflict):
        backend.table.write(late.remove())
    late.give_up()
    assert not acquire()


def test_a_clock_set_back_does_not_prolong_it_but_a_little_skew_does_not_end_it(acquire, clock):
    acquire()
    clock.advance(-5)
    assert not acquire()
    clock.advance(-3600)
    assert acquire()


def test_releasing_saves_the_state_for_the_next_holder(backend, lease):
    lease.acquire(backend, "a", new=Work()).give_up(Work(done=3))
    assert lease.acquire(backend, "a", new=Work()).stored.value.done == 3


def test_of_two_that_found_it_free_only_one_takes_it(backend, lease):
    lease.take(backend, Work(), "a", expect=ABSENT)
    with pytest.raises(Conflict):
        lease.take(backend, Work(), "a", expect=ABSENT)


@pytest.mark.parametrize("stored", [1, "someone's name"])
def test_a_lock_of_an_earlier_release_holds_until_it_expires(backend, lock, clock, stored):
    backend.table.write(lock.collection.put(stored, "a", expires_ms=clock.now_ms() + 5000))
    assert not lock.acquire(backend, "a")
    clock.advance(6)
    assert lock.acquire(backend, "a")


def test_a_clock_set_back_prolongs_no_rate_limit_and_no_place(backend, clock):
    for use in (
        lambda: throttle(backend, "w", Rate("tries", 1, 60_000)),
        lambda: occupy(backend, "w", "runs", 1, 30_000),
    ):
        use()
        with pytest.raises(Throttled):
            use()
        clock.advance(-3600)
        use()
