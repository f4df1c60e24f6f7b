"""The driver's calls."""

import datetime
import getpass
import pickle

import pytest
import skein

from support import SMALL, await_end, await_logs, spec, until

EVERY_STATE = list(skein.model.ApplicationState)
IDLE = {"idle": skein.Service(resources=SMALL, script="sleep 600")}
CALLS_WITH_AN_ID = {
    "getStatus": lambda client, app_id: client.application_report(app_id),
    "waitForStart": lambda client, app_id: client.connect(app_id),
    "getLogs": lambda client, app_id: client.application_logs(app_id),
    "kill": lambda client, app_id: client.kill_application(app_id),
    "moveApplication": lambda client, app_id: client.move_application(app_id, "batch"),
}


def short(queue):
    """Newer releases of Hadoop give a queue's whole path."""
    return queue.removeprefix("root.")


def test_a_second_client_shares_the_driver_and_leaves_it_running(client):
    with pickle.loads(pickle.dumps(client)) as second:
        assert second.address == client.address
        assert second.get_nodes()
    assert client.get_nodes()


def test_a_driver_ends_with_its_client_and_its_applications_do_not(client):
    with skein.Client() as brief:
        app_id = brief.submit(spec("outlives", services=IDLE))
    with pytest.raises(skein.ConnectionError):
        skein.Client(address=brief.address)

    with client.connect(app_id) as app:
        assert [container.id for container in until(app.get_containers, "a container")] == ["idle_0"]
        client.kill_application(app_id)
    report = await_end(client, app_id)
    assert (report.state, report.final_status) == ("KILLED", "KILLED")


def test_nodes(client, app):
    nodes = client.get_nodes()
    assert len(nodes) == 2
    for node in nodes:
        assert node.state == "RUNNING"
        assert node.host and node.port > 0 and node.http_address
        assert node.rack_name.startswith("/")
        assert node.labels == set()
        assert (node.total_resources.memory, node.total_resources.vcores) == (8192, 8)
    assert sum(node.used_resources.memory for node in nodes) >= 512 + 128
    assert [node.id for node in client.get_nodes(states=["RUNNING", "LOST"])] == [node.id for node in nodes]
    assert client.get_nodes(states=["LOST"]) == []


def test_queues(client, app):
    queue = client.get_queue("default")
    assert (short(queue.name), queue.state) == ("default", "RUNNING")
    assert 0 < queue.capacity <= queue.max_capacity == 100
    assert queue.percent_used > 0
    assert {short(queue.name) for queue in client.get_all_queues()} == {"default", "batch"}
    assert {short(queue.name) for queue in client.get_child_queues("root")} == {"default", "batch"}
    assert client.get_child_queues("batch") == []


@pytest.mark.parametrize("call", ["get_queue", "get_child_queues"])
def test_an_unknown_queue(client, call):
    with pytest.raises(ValueError, match="nowhere"):
        getattr(client, call)("nowhere")


def test_the_report_of_a_running_application(client, app, shared_spec):
    report = client.application_report(app.id)
    assert (report.id, report.name, report.user) == (app.id, shared_spec.name, getpass.getuser())
    assert (report.state, report.final_status) == ("RUNNING", "UNDEFINED")
    assert short(report.queue) == "default"
    assert report.tags == {"first", "second"}
    assert f"{report.host}:{report.port}" == app.address
    assert report.tracking_url.startswith("http://")
    assert datetime.timedelta(0) < datetime.datetime.now() - report.start_time < datetime.timedelta(hours=1)
    assert report.finish_time is None
    assert report.usage.num_used_containers >= 2
    assert report.usage.used_resources.memory >= 512 + 128


def test_the_report_of_an_ended_application(ended):
    assert (ended.state, ended.final_status, ended.progress) == ("FINISHED", "SUCCEEDED", 1)
    assert ended.start_time < ended.finish_time


def test_connect_without_waiting(client, app):
    with client.connect(app.id, wait=False) as again:
        assert again.address == app.address


@pytest.mark.parametrize("wait", [True, False])
def test_connect_to_an_ended_application(client, ended, wait):
    with pytest.raises(skein.ApplicationNotRunningError):
        client.connect(ended.id, wait=wait)


@pytest.mark.parametrize("call", CALLS_WITH_AN_ID)
@pytest.mark.parametrize("app_id", ["nonsense", "application_1000000000000_0001"])
def test_an_id_that_names_nothing(client, call, app_id):
    with pytest.raises(ValueError, match=app_id):
        CALLS_WITH_AN_ID[call](client, app_id)


def test_listing_applications(client, app, ended):
    def ours(**filters):
        return {report.id for report in client.get_applications(**filters)} & {app.id, ended.id}

    both, second = {app.id, ended.id}, datetime.timedelta(seconds=1)
    assert ours() == {app.id}
    assert ours(states=["FINISHED"]) == {ended.id}
    assert ours(states=EVERY_STATE) == both
    assert ours(states=EVERY_STATE, name=ended.name) == {ended.id}
    assert ours(states=EVERY_STATE, user=ended.user) == both
    assert ours(states=EVERY_STATE, user="nobody") == set()
    assert ours(states=EVERY_STATE, queue=ended.queue) == both
    assert ours(states=EVERY_STATE, queue="batch") == set()
    for event, moment in [("started", ended.start_time), ("finished", ended.finish_time)]:
        begin, end = f"{event}_begin", f"{event}_end"
        assert ours(states=["FINISHED"], **{begin: moment - second, end: moment + second}) == {ended.id}
        assert ours(states=["FINISHED"], **{begin: moment + second}) == set()
        assert ours(states=["FINISHED"], **{end: moment - second}) == set()


def test_moving_an_application(client, app):
    for queue in ["batch", "default"]:
        client.move_application(app.id, queue)
        until(lambda: short(client.application_report(app.id).queue) == queue, f"the move to {queue}")


def test_moves_that_are_refused(client, app, ended):
    with pytest.raises(ValueError, match="nowhere"):
        client.move_application(app.id, "nowhere")
    with pytest.raises(ValueError):
        client.move_application(ended.id, "batch")


def test_killing_an_ended_application_changes_nothing(client, ended):
    client.kill_application(ended.id)
    assert client.application_report(ended.id).final_status == "SUCCEEDED"


def test_a_services_output_is_one_log_file(client, ended):
    logs = await_logs(client, ended.id, containers=3)
    assert len(logs) == 3
    assert all(name.startswith("container") and ended.id.removeprefix("application") in name for name in logs)
    for name in ["talker_0", "talker_1"]:
        (text,) = [text for text in logs.values() if f"out of {name}" in text]
        assert f"out of {name}\nerr of {name}\nlast\n" in text
        assert "LogType:talker.log" in text


def test_a_running_application_has_no_logs_yet(client, app):
    with pytest.raises(ValueError, match=app.id):
        client.application_logs(app.id)


def test_submitting_a_file_that_is_not_there(client, tmp_path):
    service = skein.Service(resources=SMALL, script="true", files={"data": str(tmp_path / "absent.txt")})
    with pytest.raises(skein.DriverError, match="absent.txt"):
        client.submit(spec("refused", services={"main": service}))


def test_submitting_a_master_that_fits_no_node(client):
    with pytest.raises(skein.DriverError):
        client.submit(spec("refused", services=IDLE, master=skein.Master(resources=skein.Resources("1 TiB", 1))))


def test_submitting_to_an_unknown_queue(client):
    with pytest.raises(skein.DriverError, match="nowhere"):
        client.submit(spec("refused", services=IDLE, queue="nowhere"))


@pytest.mark.only("yarn", "java")
@pytest.mark.differs("even without Kerberos, Skein needs the right to act for the user")
def test_acting_for_another_user(client, bobs_home):
    app_id = client.submit(spec("for-bob", services=IDLE, user="bob"))
    client.kill_application(app_id, user="bob")
    report = await_end(client, app_id)
    assert (report.user, report.state) == ("bob", "KILLED")
