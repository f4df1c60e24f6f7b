"""Skein's own command line, through the global driver."""

import signal
import subprocess
from pathlib import Path

import pytest
import skein

from support import SKEIN, await_end, is_running, run, spec, until


def command(*args, **options):
    return run(SKEIN, *args, **options).stdout


@pytest.fixture
def global_driver():
    # The driver inherits standard input, and must not end with it. Its output goes nowhere.
    address = command("driver", "start", stdin=subprocess.DEVNULL).strip()
    pid = int(command("driver", "pid"))
    yield address
    command("driver", "stop")
    until(lambda: not is_running(pid), "the driver's end")
    with pytest.raises(skein.DriverNotRunningError):
        skein.Client.from_global_driver()


def test_an_applications_life_from_the_command_line(client, global_driver, containers, tmp_path):
    with skein.Client.from_global_driver() as shared:
        assert shared.address == global_driver

    application = spec("typed", services={"main": containers.service()})
    application.to_file(str(tmp_path / "spec.yaml"))
    app_id = command("application", "submit", "spec.yaml", cwd=tmp_path).strip()
    try:
        command("kv", "put", app_id, "--key", "key", "--value", "value")
        command("container", "scale", app_id, "--service", "main", "--number", "2")
        assert [row.split()[1] for row in command("container", "ls", app_id).splitlines()[1:]] == ["main_0", "main_1"]
        assert command("kv", "get", app_id, "--key", "key") == "value\n"
        _, row = command("application", "ls", "--name", application.name).splitlines()
        assert row.split()[:4] == [app_id, application.name, "RUNNING", "UNDEFINED"]
    finally:
        command("application", "kill", app_id)
    assert await_end(client, app_id).final_status == "KILLED"


@pytest.mark.bobbin
def test_bobbin_serves_the_global_driver_until_interrupted(bobbin, app):
    record = Path(skein.properties.config_dir, "driver")

    def heed_interrupts():
        # Tests that a shell has put in the background ignore them, and the driver would inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([bobbin.path, "skein", "driver"], stdin=subprocess.DEVNULL, preexec_fn=heed_interrupts) as driver:
        try:
            until(lambda: record.exists() or driver.poll() is not None, "the driver's record")
            assert int(command("driver", "pid")) == driver.pid
            assert "RUNNING" in command("application", "status", app.id)
        finally:
            driver.send_signal(signal.SIGINT)
    assert driver.returncode == 0
    assert not record.exists()
