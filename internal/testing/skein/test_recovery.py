"""An application with two attempts, whose master is killed half-way.

YARN chooses the next master's node. On the same host the containers carry on. On another the application starts
over with only its store, since they know only the old address. The embedded cluster has one host.
"""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
import skein

from support import PATIENCE, SKEIN, await_end, await_states, kill_master, spec, until

pytestmark = pytest.mark.bobbin  # Skein's second attempt starts afresh, with new containers and an empty store.


def await_reports_from_nodes(app):
    """YARN keeps only the containers that a node has reported as running. Nothing but its log says which those are."""
    log = Path(os.environ["HADOOP_CONF_DIR"]).parent / "logs/rm1.log"
    for container in app.get_containers():
        line = f"{container.yarn_container_id} Container Transitioned from ACQUIRED to RUNNING".encode()
        until(lambda: line in log.read_bytes(), f"the report of {container.id}")


@pytest.fixture(scope="module")
def crash(client, running, containers, against):
    """Has the application as it is after the crash, and a queue of events from before it."""
    services = {"main": containers.service(instances=3, max_restarts=-1)}
    with running(spec("recovers", max_attempts=2, services=services)) as before:
        for name in ["main_0", "main_1", "main_2"]:
            containers.find(before, name)
        before.kill_container("main_0")
        containers.find(before, before.add_container("main", env={"SHARD": "7"}).id)
        before.kv.update(kept=b"1", deleted=b"1")
        before.kv.put("owned", b"2", owner="main_1")
        before.ui.add_page("notes", "http://127.0.0.1:1/", link_name="Notes")
        del before.kv["deleted"]
        events = before.kv.events()
        if against == "yarn":
            await_reports_from_nodes(before)
        kill_master(client, before)

        def reconnect():
            try:
                after = client.connect(before.id)
                after.get_containers()
            except skein.ConnectionError:  # The cluster has not yet seen the crash.
                return None
            return after

        with until(reconnect, "the second attempt") as after:
            moved = after.address != before.address
            assert not moved or against == "yarn"
            names = [f"main_{number}" for number in ([0, 1, 2] if moved else [1, 2, 3])]
            ended = {} if moved else {"main_0": "KILLED"}
            await_states(after, "main", **ended, **dict.fromkeys(names, "RUNNING"))
            yield SimpleNamespace(app=after, events=events, moved=moved, names=names, launched_by=2 if moved else 1)


def test_a_watcher_is_told(crash):
    with pytest.raises(skein.ConnectionError):
        crash.events.get(timeout=PATIENCE)


def test_the_store_survives(crash):
    owned = {} if crash.moved else {"owned": (b"2", "main_1")}
    assert crash.app.kv.get_range(return_owner=True) == {"kept": (b"1", None), **owned}


def test_pages_survive_with_the_containers(crash):
    pages = [(page.route, page.link_name) for page in crash.app.ui.get_pages().values()]
    assert pages == ([] if crash.moved else [("notes", "Notes")])


def test_a_container_reaches_the_new_master(crash, containers):
    assert containers.find(crash.app, crash.names[0], crash.launched_by).run(f"{SKEIN} kv get current --key kept") == "1\n"


def test_the_application_goes_on_where_it_was(client, crash, containers):
    app = crash.app
    running = {name: containers.find(app, name, crash.launched_by) for name in crash.names}
    running.pop(crash.names[-1]).exit(1)
    replacement = containers.find(app, "main_3" if crash.moved else "main_4", attempt=2)
    assert replacement.env.get("SHARD") == (None if crash.moved else "7")
    (oldest,) = app.scale("main", delta=-1)
    del running[oldest.id]
    assert list(app.kv) == ["kept"]
    for container in [replacement, *running.values()]:
        container.exit(0)
    assert await_end(client, app.id).final_status == "SUCCEEDED"
