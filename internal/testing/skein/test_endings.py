"""The ways in which an application ends, and a master's script."""

import shlex
import sys

import pytest
import skein

from support import PATIENCE, SKEIN, SMALL, await_end, await_logs, kill_master, spec, until


def outcome(report):
    return str(report.state), str(report.final_status)


@pytest.mark.parametrize("status", ["SUCCEEDED", "FAILED", "KILLED"])
def test_shutdown(client, running, containers, status):
    with running(spec("shutdown", services={"main": containers.service()})) as app:
        main = containers.find(app, "main_0")
        events = app.kv.events()
        app.shutdown(status, diagnostics="that is all")
        report = await_end(client, app.id)
        assert outcome(report) == ("FINISHED", status)
        assert report.diagnostics == "that is all"
        main.await_death()
        with pytest.raises(skein.ConnectionError):
            events.get(timeout=PATIENCE)
        with pytest.raises(skein.ConnectionError):
            app.get_containers()


def test_a_failure_ends_the_application(client, running, containers):
    with running(spec("fails", services={"frail": containers.service(), "bystander": containers.service()})) as app:
        bystander = containers.find(app, "bystander_0")
        containers.find(app, "frail_0").exit(3)
        report = await_end(client, app.id)
        assert outcome(report) == ("FINISHED", "FAILED")
        assert "frail" in report.diagnostics
        bystander.await_death()


def test_scaling_the_last_container_away_ends_the_application(client, running, containers):
    with running(spec("emptied", services={"main": containers.service()})) as app:
        containers.find(app, "main_0")
        app.scale("main", 0)
        assert outcome(await_end(client, app.id)) == ("FINISHED", "SUCCEEDED")


def test_a_masters_script_controls_the_application_and_ends_it(client, running, containers, tmp_path):
    (tmp_path / "input.txt").write_text("for the script\n")
    master = skein.Master(script=containers.script, env={"WHERE": "in $CONTAINER_ID"}, files={"input": str(tmp_path / "input.txt")})
    with running(spec("scripted", master=master, services={"work.er": containers.service(instances=0)})) as app:
        script = containers.find(app, "master")
        assert script.env["WHERE"] == f"in {script.env['CONTAINER_ID']}"
        assert (script.env["SKEIN_APPMASTER_ADDRESS"], script.env["SKEIN_RESOURCE_MEMORY"]) == (app.address, "512")
        assert script.run("cat input") == "for the script\n"

        script.run(shlex.join([sys.executable, "-c", "import skein; skein.ApplicationClient.from_current().scale('work.er', 1)"]))
        containers.find(app, "work.er_0").exit(0)
        until(lambda: not app.get_containers(), "the worker's end")
        script.tell("echo complaint >&2; exit 0")
        assert outcome(await_end(client, app.id)) == ("FINISHED", "SUCCEEDED")
    log = await_logs(client, app.id, containers=2)[script.env["CONTAINER_ID"]]
    assert "LogType:application.driver.log" in log
    assert "started master\ncomplaint\n" in log


def test_a_masters_script_that_fails(client):
    report = await_end(client, client.submit(spec("scripted", master=skein.Master(script="exit 42"))))
    assert outcome(report) == ("FINISHED", "FAILED")
    assert "42" in report.diagnostics


def test_a_container_shuts_its_application_down(client, running, containers):
    with running(spec("shutdown", services={"main": containers.service()})) as app:
        containers.find(app, "main_0").tell(f"{SKEIN} application shutdown current --status FAILED --diagnostics inside")
        report = await_end(client, app.id)
        assert (report.final_status, report.diagnostics) == ("FAILED", "inside")


def test_a_failed_application_starts_over_if_it_has_an_attempt_left(client):
    only_second_attempt = skein.Service(resources=SMALL, script="[[ $CONTAINER_ID == *_02_* ]]")
    app_id = client.submit(spec("retried", max_attempts=2, services={"main": only_second_attempt}))
    assert outcome(await_end(client, app_id)) == ("FINISHED", "SUCCEEDED")


def test_a_master_gets_one_attempt(client, running, containers):
    with running(spec("crashes", services={"main": containers.service()})) as app:
        main = containers.find(app, "main_0")
        kill_master(client, app)
        assert outcome(await_end(client, app.id)) == ("FAILED", "FAILED")
        main.await_death()
