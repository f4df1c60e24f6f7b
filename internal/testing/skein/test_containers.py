"""The master's calls about containers, and what a container gets."""

import getpass
import shlex
import sys

import pytest
from skein import proto

from support import SKEIN, await_states, listed, states, until


def ids(found):
    return [container.id for container in found]


@pytest.fixture
def keeper(app, containers):
    return containers.find(app, "keeper_0")


def test_a_containers_variables(app, keeper):
    assert {name: value for name, value in keeper.env.items() if name.startswith("SKEIN_") and name != "SKEIN_CONFIG"} == {
        "SKEIN_APPLICATION_ID": app.id,
        "SKEIN_APPMASTER_ADDRESS": app.address,
        "SKEIN_CONTAINER_ID": "keeper_0",
        "SKEIN_RESOURCE_MEMORY": "128",
        "SKEIN_RESOURCE_VCORES": "1",
    }
    assert keeper.env["PLAIN"] == "two  words"


def test_variables_in_a_value_are_expanded(keeper):
    assert keeper.env["EXPANDED"] == f"{keeper.env['CONTAINER_ID']}/{keeper.env['NM_HOST']}/end"


@pytest.mark.only("yarn", "java")
def test_a_container_acts_as_the_owner_in_hadoop(keeper):
    assert keeper.env["HADOOP_USER_NAME"] == getpass.getuser()


def test_a_containers_files(client, keeper):
    assert keeper.run("cat renamed.txt bundle/note.txt") == "a note\na note\n"
    assert keeper.run("cat .skein.crt").encode() == client.security._get_bytes("cert")


def test_both_streams_go_to_the_services_log(keeper):
    log = keeper.run('echo "${LOG_DIRS%%,*}"').strip() + "/keeper.log"
    keeper.tell("echo one; echo two >&2; echo three")
    until(lambda: keeper.run(f"cat {log}") == "started keeper_0\none\ntwo\nthree\n", "the output")


def test_the_description_of_a_running_container(client, app, keeper):
    (container,) = app.get_containers(services=["keeper"])
    assert (container.service_name, container.instance, container.state) == ("keeper", 0, "RUNNING")
    assert container.yarn_container_id == keeper.env["CONTAINER_ID"]
    # The embedded nodes share a port, and are told apart by a path.
    assert container.yarn_node_http_address.split("/")[0] in [node.http_address for node in client.get_nodes()]
    assert container.start_time is not None and container.finish_time is None
    assert "keeper_0" in ids(app.get_containers())
    assert app.get_containers(services=["keeper"], states=["FAILED", "WAITING"]) == []


def test_the_spec_comes_back(app, shared_spec):
    got = app.get_specification()
    assert (got.name, got.queue, got.tags, got.max_attempts) == (shared_spec.name, "default", {"first", "second"}, 1)
    assert got.master.resources == shared_spec.master.resources
    assert got.services.keys() == shared_spec.services.keys()
    for name, sent in shared_spec.services.items():
        service = got.services[name]
        for key in ["instances", "resources", "depends", "max_restarts", "allow_failures"]:
            assert getattr(service, key) == getattr(sent, key), f"{name}.{key}"
        assert sent.env.items() <= service.env.items()
        assert sent.files.keys() <= service.files.keys()
    assert got.services["keeper"].files["bundle"].type == "ARCHIVE"


def test_scaling_down_drops_the_oldest_and_numbers_are_not_used_again(app, containers):
    running = []
    for name in ["scaled_0", "scaled_1", "scaled_2"]:
        # One at a time, so that the lowest number is also the first to start.
        (added,) = app.scale("scaled", delta=1)
        assert (added.id, added.state) == (name, "REQUESTED")
        running.append(containers.find(app, name))
    assert app.scale("scaled", count=3) == []

    assert [(c.id, c.state) for c in app.scale("scaled", count=2)] == [("scaled_0", "KILLED")]
    assert ids(app.scale("scaled", delta=-1)) == ["scaled_1"]
    assert states(app, "scaled") == {"scaled_0": "KILLED", "scaled_1": "KILLED", "scaled_2": "RUNNING"}
    running[0].await_death()
    running[1].await_death()
    assert running[2].run("echo alive") == "alive\n"

    assert ids(app.scale("scaled", count=3)) == ["scaled_3", "scaled_4"]
    assert sorted(ids(app.scale("scaled", delta=-10))) == ["scaled_2", "scaled_3", "scaled_4"]
    assert app.get_containers(services=["scaled"]) == []


def test_an_added_container_has_variables_of_its_own(app, containers):
    first = app.add_container("added", env={"COLOUR": "blue", "WHERE": "in $CONTAINER_ID"})
    second = app.add_container("added")
    assert [(c.id, c.state) for c in (first, second)] == [("added_0", "REQUESTED"), ("added_1", "REQUESTED")]
    own, plain = (containers.find(app, c.id).env for c in (first, second))
    assert (own["COLOUR"], own["SHAPE"], own["WHERE"]) == ("blue", "round", f"in {own['CONTAINER_ID']}")
    assert (plain["COLOUR"], plain["SHAPE"], plain.get("WHERE")) == ("red", "round", None)
    app.scale("added", 0)


def test_a_replacement_gets_a_new_number_and_the_same_variables(app, containers):
    app.add_container("flaky", env={"SHARD": "7"})
    containers.find(app, "flaky_0").exit(3)
    replacement = containers.find(app, "flaky_1")
    assert replacement.env["SHARD"] == "7"
    await_states(app, "flaky", flaky_0="FAILED", flaky_1="RUNNING")
    failed = listed(app, "flaky")["flaky_0"]
    assert failed.exit_message and failed.finish_time >= failed.start_time

    # The one restart is used up, and the service's failures are allowed.
    replacement.exit(3)
    await_states(app, "flaky", flaky_0="FAILED", flaky_1="FAILED")
    assert app.add_container("flaky").id == "flaky_2"
    app.scale("flaky", 0)


def test_a_container_that_succeeded_no_longer_counts(app, containers):
    app.scale("done", 1)
    containers.find(app, "done_0").exit(0)
    await_states(app, "done", done_0="SUCCEEDED")
    assert app.get_containers(services=["done"]) == []
    assert ids(app.scale("done", 1)) == ["done_1"]
    app.scale("done", 0)


def test_a_killed_container_is_not_replaced(app, containers):
    app.scale("killed", 2)
    victim, _ = (containers.find(app, name) for name in ["killed_0", "killed_1"])
    for _ in range(2):
        app.kill_container("killed_0")
        assert states(app, "killed") == {"killed_0": "KILLED", "killed_1": "RUNNING"}
    victim.await_death()
    assert ids(app.scale("killed", 0)) == ["killed_1"]


def test_a_service_waits_for_the_one_it_depends_on(app, containers):
    assert [(c.id, c.state) for c in app.scale("gated", 2)] == [("gated_0", "WAITING"), ("gated_1", "WAITING")]
    app.kill_container("gated_0")
    assert states(app, "gated") == {"gated_0": "KILLED", "gated_1": "WAITING"}
    app.scale("gate", 1)
    containers.find(app, "gated_1")
    for service in ["gated", "gate"]:
        app.scale(service, 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda app: app.get_containers(services=["keeper", "absent"]),
        lambda app: app.scale("absent", 1),
        lambda app: app.add_container("absent"),
        lambda app: app.kill_container("absent_0"),
    ],
    ids=["getContainers", "scale", "addContainer", "killContainer"],
)
def test_an_unknown_service(app, call):
    with pytest.raises(ValueError, match="absent"):
        call(app)


def test_an_unknown_instance(app):
    with pytest.raises(ValueError, match="99"):
        app.kill_container("keeper_99")


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("scale", proto.ScaleRequest(service_name="keeper", count=2, delta=1)),
        ("scale", proto.ScaleRequest(service_name="keeper", count=-1)),
        ("SetProgress", proto.SetProgressRequest(progress=1.5)),
        ("SetProgress", proto.SetProgressRequest(progress=-0.5)),
    ],
)
def test_the_master_too_refuses_what_the_client_would(app, method, message):
    with pytest.raises(ValueError):
        app._call(method, message)
    assert states(app, "keeper") == {"keeper_0": "RUNNING"}


def test_progress_reaches_the_report(client, app):
    app.set_progress(0.625)
    until(lambda: client.application_report(app.id).progress == 0.625, "the progress")


def test_from_current_inside_a_container(kv, keeper):
    program = (
        "import skein; p = skein.properties; app = skein.ApplicationClient.from_current();"
        "app.kv.put('mine', app.id.encode(), owner=p.container_id); print(p.container_resources.memory)"
    )
    assert keeper.run(shlex.join([sys.executable, "-c", program])) == "128\n"
    assert kv.get("mine", return_owner=True) == (keeper.env["SKEIN_APPLICATION_ID"].encode(), "keeper_0")


def test_the_real_skein_command_inside_a_container(app, kv, containers):
    inside = containers.find(app, app.add_container("inside").id)
    inside.tell(f"source {SKEIN.with_name('activate')}")
    assert inside.run("command -v skein") == f"{SKEIN}\n"
    kv["question"] = b"why"
    inside.run("skein kv get current --key question --wait | skein kv put current --key answer")
    assert kv["answer"] == b"why\n"
    inside.tell("skein container kill current --id inside_0")
    await_states(app, "inside", inside_0="KILLED")
