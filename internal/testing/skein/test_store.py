"""The store's reads, writes and transactions."""

import operator
from concurrent.futures import ThreadPoolExecutor

import pytest
from skein import kv as ops
from skein import proto

from support import await_states

FRUIT = {"fig": b"1", "pea": b"2", "peach": b"3", "pear": b"4", "plum": b"5"}


@pytest.fixture
def fruit(kv):
    kv.update(reversed(FRUIT.items()))
    return kv


def test_it_is_a_mapping(kv):
    assert len(kv) == 0
    kv["key"] = b"first"
    kv["key"] = b"second"
    assert (kv["key"], "key" in kv, kv.missing("key"), dict(kv)) == (b"second", True, False, {"key": b"second"})
    del kv["key"]
    assert kv.get("key", default=b"gone") == b"gone"
    with pytest.raises(KeyError):
        kv["key"]
    with pytest.raises(KeyError):
        del kv["key"]


@pytest.mark.parametrize("key", ["a/b/../c", "with space?and=#%41", "ключ🔑", "line\nbreak", "."])
def test_any_text_is_a_key(kv, key):
    kv[key] = b"value"
    assert kv.get_range() == {key: b"value"}


@pytest.mark.parametrize("value", [b"", bytes(range(256)), b"x" * 1_000_000], ids=["empty", "binary", "a megabyte"])
def test_any_bytes_are_a_value(kv, value):
    kv["key"] = value
    assert kv["key"] == value


def test_swap_and_setdefault(kv):
    assert kv.swap("key", b"first") is None
    assert kv.swap("key", b"second") == b"first"
    assert kv.setdefault("key", b"third") == b"second"
    assert kv.setdefault("other", b"third") == b"third"
    assert dict(kv) == {"key": b"second", "other": b"third"}


@pytest.mark.parametrize(
    ("start", "end", "keys"),
    [
        (None, None, list(FRUIT)),
        ("peach", None, ["peach", "pear", "plum"]),
        (None, "peach", ["fig", "pea"]),
        ("g", "pear", ["pea", "peach"]),
        ("pear", "pear", []),
        ("plum", "fig", []),
    ],
)
def test_ranges(fruit, start, end, keys):
    items = [(key, FRUIT[key]) for key in keys]
    assert list(fruit.get_range(start, end).items()) == items
    assert fruit.list_keys(start, end) == keys
    assert fruit.count(start, end) == len(keys)
    assert list(fruit.pop_range(start, end).items()) == items
    assert list(fruit) == [key for key in FRUIT if key not in keys]


def test_prefixes(fruit):
    assert list(fruit.get_prefix("pea")) == ["pea", "peach", "pear"]
    assert fruit.pop_prefix("peac") == {"peach": b"3"}
    assert fruit.discard_prefix("pea", return_keys=True) == ["pea", "pear"]
    assert fruit.discard_prefix("pea") == 0
    assert fruit.pop("fig") == b"1"
    assert fruit.discard_range() == 1


@pytest.mark.parametrize("compare", [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge])
def test_comparisons(kv, compare):
    def holds(condition):
        return kv.transaction(conditions=[condition]).succeeded

    kv.put("key", b"m", owner="keeper_0")
    for other in [b"", b"a", b"m", b"ma", b"z"]:
        assert holds(compare(ops.value("key"), other)) == compare(b"m", other), other
    for other in ["added_5", "keeper_0", "keeper_1", "scaled_0"]:
        assert holds(compare(ops.owner("key"), other)) == compare("keeper_0", other), other
    # What is not there is unequal to everything, and neither less nor more.
    assert holds(compare(ops.value("absent"), b"m")) == (compare is operator.ne)
    assert holds(compare(ops.owner("absent"), "keeper_0")) == (compare is operator.ne)


def test_a_transaction_takes_one_branch_and_sees_its_own_writes(fruit):
    def attempt(*conditions):
        return fruit.transaction(
            conditions=conditions,
            on_success=[ops.swap("fig", b"new"), ops.get("fig"), ops.pop_prefix("pea"), ops.list_keys()],
            on_failure=[ops.count()],
        )

    assert attempt(ops.exists("fig"), ops.missing("plum")) == (False, [5])
    assert dict(fruit) == FRUIT
    peas = {"pea": b"2", "peach": b"3", "pear": b"4"}
    assert attempt(ops.exists("fig"), ops.missing("kiwi"), ops.owner("fig") == None) == (  # noqa: E711
        True,
        [b"1", b"new", peas, ["fig", "plum"]],
    )


def test_a_transaction_with_a_bad_step_changes_nothing(fruit):
    with pytest.raises(ValueError):
        fruit.transaction(on_success=[ops.discard("fig"), ops.put("kiwi", b"6"), ops.put("plum", owner="absent_0")])
    assert dict(fruit) == FRUIT


def test_compare_and_set_loses_no_update(kv):
    def increase(_):
        seen = kv["count"]
        while True:
            put = ops.put("count", b"%d" % (int(seen) + 1))
            done, (seen,) = kv.transaction([ops.value("count") == seen], [put], [ops.get("count")])
            if done:
                return

    kv["count"] = b"0"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increase, range(40)))
    assert kv["count"] == b"40"


def test_the_value_and_the_owner_change_apart(kv):
    kv.put("key", b"first", owner="keeper_0")
    kv["key"] = b"second"
    assert kv.swap("key", owner=None, return_owner=True) == (b"second", "keeper_0")
    assert kv.get_range(return_owner=True) == {"key": (b"second", None)}


@pytest.mark.parametrize("owner", ["absent_0", "keeper_99"])
def test_an_unknown_owner(kv, owner):
    with pytest.raises(ValueError):
        kv.put("key", b"value", owner=owner)
    assert "key" not in kv


def test_puts_that_have_no_value_to_keep(app, kv):
    with pytest.raises(ValueError):
        kv.put("absent", owner="keeper_0")
    kv["key"] = b"value"
    with pytest.raises(ValueError):
        app._call("PutKey", proto.PutKeyRequest(key="key", ignore_value=True, ignore_owner=True))


def test_owned_keys_go_with_their_container(app, kv, containers):
    app.scale("owner", 2)
    for key, owner in {"exits": "owner_0", "killed": "owner_1", "freed": "owner_0", "passed": "owner_0"}.items():
        kv.put(key, b"value", owner=owner)
    kv.put("freed", owner=None)
    kv.put("passed", owner="keeper_0")

    with kv.events() as events:
        containers.find(app, "owner_0").exit(0)
        await_states(app, "owner", owner_0="SUCCEEDED", owner_1="RUNNING")
        assert list(kv) == ["freed", "killed", "passed"]
        app.kill_container("owner_1")
        assert list(kv) == ["freed", "passed"]
        assert [(e.event_type, e.key) for e in (events.get(), events.get())] == [("DELETE", "exits"), ("DELETE", "killed")]

    with pytest.raises(ValueError, match="owner_0"):
        kv.put("late", b"value", owner="owner_0")
