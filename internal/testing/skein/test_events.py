"""Watching the store. A test ends its changes with one that the queue must get, so a stray event shows without a wait."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from skein import kv as ops

from support import PATIENCE, until


def take(events, count):
    taken = [events.get(timeout=PATIENCE) for _ in range(count)]
    return [f"{event.event_type} {event.key}" for event in taken]


def test_an_event_has_the_value_and_the_owner(kv):
    with kv.events(key="key") as events:
        kv.put("key", b"value", owner="keeper_0")
        del kv["key"]
        wanted = ops.EventFilter(key="key")
        assert events.get(timeout=PATIENCE) == ("key", (b"value", "keeper_0"), "PUT", wanted)
        assert events.get(timeout=PATIENCE) == ("key", None, "DELETE", wanted)


@pytest.mark.parametrize(
    ("wanted", "seen"),
    [
        ({}, ["PUT a", "PUT b", "PUT bb", "PUT d", "DELETE a", "DELETE b", "DELETE bb", "DELETE d"]),
        ({"key": "b"}, ["PUT b", "DELETE b"]),
        ({"prefix": "b"}, ["PUT b", "PUT bb", "DELETE b", "DELETE bb"]),
        ({"start": "b", "event_type": "put"}, ["PUT b", "PUT bb", "PUT d"]),
        ({"end": "bb", "event_type": "delete"}, ["DELETE a", "DELETE b"]),
    ],
    ids=["all", "key", "prefix", "puts from", "deletes before"],
)
def test_filters(kv, wanted, seen):
    with kv.events(**wanted) as events:
        for _ in range(2):
            for key in ["a", "b", "bb", "d"]:
                kv[key] = b"value"
            kv.clear()
            kv.discard("b")  # It is not there, so this is no change.
        assert take(events, 2 * len(seen)) == 2 * seen


@pytest.mark.differs("Skein reports the key at a watch's end, if a deletion of several ends with it")
def test_a_watch_never_reports_the_key_at_its_end(kv):
    kv.update(a=b"1", b=b"2")
    with kv.events(end="b") as events:
        kv.clear()
        kv["a"] = b"3"
        assert take(events, 2) == ["DELETE a", "PUT a"]


def test_subscriptions_come_and_go(kv):
    with kv.event_queue() as events, kv.events(key="a") as other:
        events.subscribe(key="a")
        events.subscribe(key="b")
        kv["a"] = b"1"
        assert take(events, 1) == take(other, 1) == ["PUT a"]
        events.unsubscribe(key="a")
        other.unsubscribe(key="a")
        kv["a"] = kv["b"] = b"2"
        assert take(events, 1) == ["PUT b"]
        events.subscribe(key="a")
        del kv["a"]
        assert take(events, 1) == ["DELETE a"]


def test_another_client_sees_every_change_in_order(client, app, kv):
    keys = [f"key{n * 37 % 100}" for n in range(100)]
    with client.connect(app.id) as watcher, watcher.kv.events() as events:
        kv.update((key, b"at once") for key in keys)
        for key in keys:
            del kv[key]
        assert take(events, 200) == [f"{change} {key}" for change in ["PUT", "DELETE"] for key in keys]


def test_wait(kv):
    kv["early"] = b"1"
    assert kv.wait("early") == b"1"
    with ThreadPoolExecutor() as pool:
        late = pool.submit(kv.wait, "late")
        until(lambda: ops.EventFilter(key="late", event_type="put") in kv._filter_to_id, "the subscription")
        assert not late.done()
        kv["late"] = b"2"
        assert late.result(PATIENCE) == b"2"
