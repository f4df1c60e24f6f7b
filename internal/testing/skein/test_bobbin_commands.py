"""Bobbin's commands on an application from Skein's client, and Skein's client in an application from Bobbin's."""

import base64
import json
import re
import subprocess
import sys

import pytest
import yaml

from support import SKEIN, await_end, await_states, fetch, run, spec, states, until

pytestmark = pytest.mark.bobbin


def test_looking_at_a_running_application(bobbin, app, shared_spec, containers):
    container = containers.find(app, "keeper_0").env["CONTAINER_ID"]
    assert [report["id"] for report in bobbin.json("ls", "--name", shared_spec.name)] == [app.id]
    assert {service["name"] for service in bobbin.json("status", shared_spec.name)["master"]["services"]} == set(shared_spec.services)
    assert bobbin.json("container", app.id, "keeper_0")["id"] == container
    assert container in bobbin("containers", app.id, "--active")
    assert container in bobbin("events", app.id)
    assert "waits" in bobbin.json("why", app.id)
    assert bobbin("cat", app.id, "keeper_0", "keeper.log").startswith("started keeper_0\n")
    assert bobbin("cat", app.id, "keeper_0").startswith("started keeper_0\n")
    assert bobbin("logs", app.id, "keeper").startswith("started keeper_0\n")
    assert bobbin.json("access", app.id)["credential"]


def test_the_full_page(bobbin, app):
    command = [bobbin.path, "ui", app.id, "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            password = re.search(r"password (\w+)", server.stderr.readline())[1]
            login = base64.b64encode(f"anyone:{password}".encode()).decode()
            status, body = fetch(server.stdout.readline().strip(), headers={"Authorization": f"Basic {login}"})
            assert status == 200 and "keeper_0" in body
        finally:
            server.terminate()


def test_looking_at_an_ended_application(bobbin, ended):
    assert bobbin.json("wait", ended.id)["finalStatus"] == "SUCCEEDED"
    assert bobbin("logs", ended.id, "talker_1") == "out of talker_1\nerr of talker_1\nlast\n"
    assert "out of talker_0\n" in bobbin("attach", ended.id)


def test_there_is_one_store(bobbin, app, kv):
    with kv.events() as events:
        bobbin("kv", "put", app.id, "theirs", "1")
        assert events.get()[:2] == ("theirs", (b"1", None))
    kv["ours"] = b"2"
    assert bobbin("kv", "get", app.id, "ours") == "2\n"
    assert bobbin("kv", "ls", app.id) == "ours\ntheirs\n"
    bobbin("kv", "put", app.id, "ours", "3", "--if-absent", status=1)
    bobbin("kv", "put", app.id, "ours", "4", "--if-value", "2")
    bobbin("kv", "del", app.id, "theirs")
    assert dict(kv) == {"ours": b"4"}


def test_commands_keep_skeins_rules_for_instances(bobbin, app, containers):
    def await_running(*numbers):
        for number in numbers:
            containers.find(app, f"commanded_{number}")
        until(lambda: [c.instance for c in app.get_containers(services=["commanded"])] == list(numbers), f"only {numbers}")

    bobbin("scale", app.id, "commanded", "1")
    await_running(0)
    bobbin("scale", app.id, "commanded", "2")
    await_running(0, 1)
    bobbin("scale", app.id, "commanded", "1")
    await_running(1)
    bobbin("stop", app.id, "commanded_1", "--replace")
    await_running(2)
    bobbin("restart", app.id, "commanded")
    await_running(3)
    bobbin("release", app.id, "commanded_3")
    await_states(app, "commanded", **{f"commanded_{number}": "KILLED" for number in range(4)})


def test_containers_outside_any_service_are_not_skeins_business(bobbin, app):
    held = bobbin("request", app.id, "--memory", "128MiB", "--wait").strip()
    assert [request["granted"] for request in bobbin.json("requests", app.id)] == [1]
    bobbin("launch", app.id, held, "--name", "extra", "--", "sleep", "600")
    assert [container.id for container in app.get_containers()] == ["keeper_0"]
    bobbin("release", app.id, held)


def test_update_rollback_and_shutdown(bobbin, client, running, containers, tmp_path):
    application = spec("updated", services={"main": containers.service(env={"MODE": "old"})})
    with running(application) as app:
        containers.find(app, "main_0")
        application.services["main"].env["MODE"] = "new $SKEIN_CONTAINER_ID"
        application.services["main"].env["COPY"] = "$MODE"
        application.to_file(str(tmp_path / "new.yaml"))
        # Only Skein's rules expand $MODE, so a warning that it stays text would be false.
        assert "warning" not in run(bobbin.path, "update", app.id, tmp_path / "new.yaml").stderr
        env = containers.find(app, "main_1").env
        assert (env["MODE"], env["COPY"]) == ("new main_1", "new main_1")
        bobbin("rollback", app.id)
        assert containers.find(app, "main_2").env["MODE"] == "old"
        assert states(app, "main") == {"main_0": "KILLED", "main_1": "KILLED", "main_2": "RUNNING"}
        bobbin("shutdown", app.id, "--status", "failed", "--diagnostics", "enough")
        report = await_end(client, app.id)
        assert (report.final_status, report.diagnostics) == ("FAILED", "enough")


def test_move(bobbin, client, app):
    for queue in ["batch", "default"]:
        bobbin("move", app.id, queue)
        until(lambda: client.application_report(app.id).queue.endswith(queue), f"the move to {queue}")


def test_kill(bobbin, client, running, containers):
    with running(spec("killed", services={"main": containers.service()})) as app:
        main = containers.find(app, "main_0")
        bobbin("kill", app.id)
        assert await_end(client, app.id).state == "KILLED"
        main.await_death()


def write_spec(folder, script, **keys):
    service = {"resources": {"memory": 128, "vcores": 1}, "script": script}
    (folder / "spec.yaml").write_text(yaml.safe_dump({"services": {"main": service}, **keys}))
    return folder / "spec.yaml"


def test_a_spec_that_asks_for_skein_can_use_its_library_and_command(bobbin, tmp_path):
    program = "import skein; app = skein.ApplicationClient.from_current(); print(app.kv['key'], app.get_containers()[0].id)"
    script = f"set -e\n{SKEIN} kv put current --key key --value value\n{sys.executable} -c {json.dumps(program)}"
    assert bobbin("run", write_spec(tmp_path, script, skein=True)) == "b'value' main_0\n"


def test_a_spec_that_does_not_ask_gets_no_key(bobbin, tmp_path):
    script = 'echo "${SKEIN_APPMASTER_ADDRESS:-no address}"; find -L "$PWD" ${LOCAL_DIRS//,/ } -name .skein.pem'
    assert bobbin("run", write_spec(tmp_path, script)) == "no address\n"


def test_validate_suggests_asking(bobbin, tmp_path):
    script = "python -c 'import skein'\nskein container ls current"
    assert "skein: true" in run(bobbin.path, "validate", write_spec(tmp_path, script)).stderr
    assert "skein: true" not in run(bobbin.path, "validate", write_spec(tmp_path, script, skein=True)).stderr
