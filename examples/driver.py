#!/usr/bin/env python3
"""Run each of some shell commands in a container of its own, through Bobbin's control API.

    app=$(bobbin submit)
    python3 examples/driver.py $app 'echo one' 'echo two'
    bobbin shutdown $app

driver.yaml runs it inside the application instead. It needs bobbin on the PATH, and otherwise only
Python's standard library. docs/control.md describes the routes.
"""
import hashlib
import http.client
import json
import socket
import ssl
import subprocess
import sys
import time


class Refusal(Exception):
    def __init__(self, body):
        error = json.loads(body)["RemoteException"]
        super().__init__(error["message"])
        self.exception = error["exception"]


class Master:
    """Calls an application's master, and goes on with the next if that one dies."""

    def __init__(self, app):
        self.app, self.access = app, None

    def connect(self):
        if not self.access:
            # This waits for a master, and fails once the application has ended.
            self.access = json.loads(subprocess.check_output(["bobbin", "access", self.app]))
        host, port = self.access["address"].rsplit(":", 1)
        trust = ssl.create_default_context(cadata=self.access["certificate"])
        connection = http.client.HTTPSConnection(self.access["serverName"], context=trust)
        plain = socket.create_connection((host.strip("[]"), int(port)), timeout=90)
        connection.sock = trust.wrap_socket(plain, server_hostname=self.access["serverName"])
        return connection

    def call(self, method, path, body=None, key=""):
        """Return a reply's headers and bytes. A POST is safe to repeat only if it has a key."""
        deadline = None
        while True:
            try:
                connection = self.connect()
                connection.request(method, self.access["path"] + path, body and json.dumps(body), {
                    "Authorization": "Bearer " + self.access["credential"], "Idempotency-Key": key, "Connection": "close"})
                with connection.getresponse() as reply:
                    data = reply.read()
                if reply.status == 200:
                    return reply.headers, data
                failure = Refusal(data)
                if reply.status not in (502, 503):
                    raise failure
            except (OSError, http.client.HTTPException) as error:
                failure, self.access = error, None
            deadline = deadline or time.monotonic() + 120
            if time.monotonic() > deadline:
                raise failure
            time.sleep(0.5)

    def post(self, path, body, key):
        return json.loads(self.call("POST", path, body, key)[1])

    def events(self):
        cursor = 0
        while True:
            reply = json.loads(self.call("GET", f"/events?after={cursor}&wait=30s")[1])
            yield from reply["events"]
            cursor = reply["cursor"]

    def copy_log(self, container, file, out):
        offset, complete = 0, False
        while not complete:
            headers, data = self.call("GET", f"/containers/{container}/logs/{file}?offset={offset}&wait=30s")
            out.buffer.write(data)
            out.flush()
            offset, complete = offset + len(data), headers["Bobbin-Log-Complete"] == "true"


def run(master, commands):
    """Return how many of the commands failed.

    Every decision follows from the events, and every POST has a key that follows from its cause. So a
    driver that is started again replays the events, gets the first replies, and runs nothing twice.
    That holds while the master remembers them: 10,000 events and 4,096 keys.
    """
    batch = hashlib.sha256(json.dumps(commands).encode()).hexdigest()[:12]
    waiting, running, requests, failures = list(range(len(commands))), {}, set(), 0

    def ask(count, key):
        requests.add(master.post("/requests", {"resource": {"memoryMiB": 128}, "count": count}, key)["id"])

    ask(len(commands), f"ask-{batch}")
    for event in master.events():
        kind, container = event["type"], event.get("container", event)
        if kind == "ended":
            sys.exit(f"the application has ended: {event['outcome']['status']}")
        if container.get("request") not in requests:
            continue
        if kind in ("refused", "cancelled"):
            sys.exit(f"request {event['request']} was {kind}. {event.get('reason', '')}")
        id = container["id"]
        if kind == "granted":
            running[id] = task = waiting.pop(0)
            launch = {"name": f"{batch}-{task}", "command": ["sh", "-c", commands[task]], "env": {"TASK": str(task)}}
            try:
                master.post(f"/containers/{id}/launch", launch, f"launch-{id}")
            except Refusal as refusal:
                if refusal.exception != "InvalidContainerException":  # It has gone, and its exit will follow.
                    raise
        elif kind == "exited" and event["fault"] == "cluster":
            waiting.append(running.pop(id))
            ask(1, f"replace-{id}")
        elif kind == "exited":
            task = running.pop(id)
            master.copy_log(id, "stdout", sys.stdout)
            master.copy_log(id, "stderr", sys.stderr)
            if container["state"] != "succeeded":
                failures += 1
                print(f"task {task} {container['diagnostics']}", file=sys.stderr)
            if not waiting and not running:
                return failures


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: driver.py APP COMMAND...")
    try:
        sys.exit(1 if run(Master(sys.argv[1]), sys.argv[2:]) else 0)
    except (Refusal, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"driver.py: {error}")
