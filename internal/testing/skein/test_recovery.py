"""An application with two attempts, whose master is killed half-way."""

from types import SimpleNamespace

import pytest
import skein

from support import PATIENCE, SKEIN, await_end, kill_master, spec, states, until

pytestmark = pytest.mark.bobbin  # Skein's second attempt starts afresh, with new containers and an empty store.


@pytest.fixture(scope="module")
def crash(client, running, containers):
    """Has the application as it is after the crash, and a queue of events from before it."""
    services = {"main": containers.service(instances=3, max_restarts=-1)}
    with running(spec("recovers", max_attempts=2, services=services)) as before:
        for name in ["main_0", "main_1", "main_2"]:
            containers.find(before, name)
        before.kill_container("main_0")
        containers.find(before, before.add_container("main", env={"SHARD": "7"}).id)
        before.kv.update(kept=b"\x00\xff", deleted=b"1")
        before.kv.put("owned", b"2", owner="main_1")
        before.ui.add_page("notes", "http://127.0.0.1:1/", link_name="Notes")
        del before.kv["deleted"]
        events = before.kv.events()
        kill_master(client, before)

        def reconnect():
            try:
                after = client.connect(before.id)
                after.get_containers()
            except skein.ConnectionError:  # The cluster has not yet seen the crash.
                return None
            return after

        with until(reconnect, "the second attempt") as after:
            yield SimpleNamespace(app=after, events=events)


def test_a_watcher_is_told(crash):
    with pytest.raises(skein.ConnectionError):
        crash.events.get(timeout=PATIENCE)


def test_the_store_survives(crash):
    assert crash.app.kv.get_range(return_owner=True) == {"kept": (b"\x00\xff", None), "owned": (b"2", "main_1")}


def test_pages_survive(crash):
    assert [(page.route, page.link_name) for page in crash.app.ui.get_pages().values()] == [("notes", "Notes")]


def test_a_surviving_container_reaches_the_new_master(crash, containers):
    assert containers.find(crash.app, "main_2").run(f"{SKEIN} kv get current --key owned") == "2\n"


def test_the_application_goes_on_where_it_was(client, crash, containers):
    app = crash.app
    assert states(app, "main") == {"main_0": "KILLED", "main_1": "RUNNING", "main_2": "RUNNING", "main_3": "RUNNING"}
    containers.find(app, "main_3").exit(1)
    assert containers.find(app, "main_4").env["SHARD"] == "7"
    assert [container.id for container in app.scale("main", delta=-1)] == ["main_1"]
    assert list(app.kv) == ["kept"]
    for name in ["main_2", "main_4"]:
        containers.find(app, name).exit(0)
    assert await_end(client, app.id).final_status == "SUCCEEDED"
