"""Waiting, specs, and ways to see into containers and to run commands. Both clusters run on this machine."""

import json
import os
import shlex
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil
import skein

# PATIENCE bounds, in seconds, every wait for something that must happen.
PATIENCE = 120
SMALL = skein.Resources(memory=128, vcores=1)
# The real skein command is beside this Python. Containers have a stand-in of Bobbin's on their PATH.
SKEIN = Path(sys.executable).with_name("skein")


def until(condition, what):
    """Returns the first true result of the condition."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {PATIENCE} s for {what}"
        time.sleep(0.05)
    return result


def spec(name, **settings):
    """Returns a spec whose name no other application on the cluster has."""
    return skein.ApplicationSpec(name=f"{name}-{uuid.uuid4().hex[:8]}", **settings)


def await_end(client, app_id):
    """Returns the application's last report."""

    def last_report():
        report = client.application_report(app_id)
        return report if report.state in ("FINISHED", "FAILED", "KILLED") else None

    return until(last_report, f"the end of {app_id}")


def listed(app, service):
    """Returns all of a service's containers, ended ones included, by id."""
    return {c.id: c for c in app.get_containers(services=[service], states=list(skein.model.ContainerState))}


def states(app, service):
    return {name: str(container.state) for name, container in listed(app, service).items()}


def await_states(app, service, **wanted):
    until(lambda: states(app, service) == wanted, f"the states {wanted}")


def await_logs(client, app_id, containers):
    """Returns an ended application's logs, once so many containers have some. YARN gathers them after the end."""

    def logs():
        try:
            found = client.application_logs(app_id)
        except ValueError:
            return None
        return found if len(found) >= containers else None

    return until(logs, f"the logs of {app_id}")


def kill_master(client, app):
    """Crashes the process that serves the application's port, and waits until it has gone."""
    port = client.application_report(app.id).port
    (pid,) = {c.pid for c in psutil.net_connections("tcp") if c.status == "LISTEN" and c.laddr.port == port}
    master = psutil.Process(pid)
    assert app.id.removeprefix("application") in master.environ()["CONTAINER_ID"]
    master.kill()
    until(lambda: not is_running(pid), "the master's death")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def fetch(url, **request):
    """Returns the status and the body that a browser would get."""
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    try:
        reply = browser.open(urllib.request.Request(url, **request), timeout=PATIENCE)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, reply.read().decode()


def run(*command, status=0, **options):
    """Runs a command that must exit with the status."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
    return done


@dataclass
class Bobbin:
    """Runs the bobbin command, and returns its standard output."""

    path: str

    def __call__(self, *args, **options):
        return run(self.path, *args, **options).stdout

    def json(self, *args):
        return json.loads(self(*args, "--json"))


@dataclass
class Container:
    """A running container of a service that Containers made."""

    folder: Path
    env: dict[str, str]

    @property
    def pid(self):
        return int(self.env["SCRIPT_PID"])

    def tell(self, line):
        """Has the script run a line of bash, and does not wait for that."""
        # If the container has gone, this fails where a plain open would wait for ever.
        with open(os.open(self.folder / "commands", os.O_WRONLY | os.O_NONBLOCK), "w") as commands:
            print(line, file=commands)

    def run(self, command):
        """Runs a line of bash in the container, where it must succeed, and returns what it printed."""
        output, status = (self.folder / uuid.uuid4().hex for _ in range(2))
        self.tell(f"({command}) >{output} 2>&1; echo $? >{status}.new; mv {status}.new {status}")
        until(status.exists, command)
        assert status.read_text() == "0\n", output.read_text()
        return output.read_text()

    def exit(self, status):
        self.tell(f"exit {status}")

    def await_death(self):
        until(lambda: not is_running(self.pid), f"the death of {self.folder.name}")


@dataclass
class Containers:
    """Makes services whose containers write down their variables, and then do as a test tells them."""

    folder: Path

    @property
    def script(self):
        # The pipe is open for writing too, so that it has no end between one command and the next.
        return f"""
            attempt=${{CONTAINER_ID%_*}}
            mine={shlex.quote(str(self.folder))}/$SKEIN_APPLICATION_ID-${{attempt##*_}}-${{SKEIN_CONTAINER_ID:-master}}
            mkdir "$mine" && mkfifo "$mine/commands" && exec 7<>"$mine/commands" || exit
            echo "started ${{SKEIN_CONTAINER_ID:-master}}"
            SCRIPT_PID=$$ env -0 >"$mine/env.new" && mv "$mine/env.new" "$mine/env"
            while read -r -u 7 line; do eval "$line"; done
        """

    def service(self, **settings):
        return skein.Service(resources=SMALL, script=self.script, **settings)

    def find(self, app, name, attempt=1):
        """Waits until a container, or the script of "master", has started."""
        folder = self.folder / f"{app.id}-{attempt:02}-{name}"
        until((folder / "env").exists, f"the start of {name}")
        pairs = os.fsdecode((folder / "env").read_bytes()).split("\0")[:-1]
        return Container(folder, dict(pair.split("=", 1) for pair in pairs))
