"""The program that bench.py measures. It knows only Skein's client, and prints each result as a line of JSON.

    bench_program.py result    seconds from skein.Client() to the result of three containers that run `true`
    bench_program.py puts      starts three containers, and waits for a line of input before and after it times the puts
"""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

import skein

CLIENTS = 16
KEYS = 100
VALUE_BYTES = 100
# Each client's first puts are not timed, so that Java's compiler has done its work.
UNTIMED_PUTS = 1000
TIMED_PUTS = 1000
PATIENCE = 300


def three_containers(script: str) -> skein.ApplicationSpec:
    return skein.ApplicationSpec(
        master=skein.Master(resources=skein.Resources(memory=512, vcores=1)),
        services={"main": skein.Service(instances=3, resources=skein.Resources(memory=128, vcores=1), script=script)},
    )


def report(**figures: float | str) -> None:
    print(json.dumps(figures), flush=True)


def poll(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"the application took over {PATIENCE} s")
        time.sleep(0.05)


def time_a_result() -> None:
    start = time.monotonic()
    with skein.Client() as client:
        app_id = client.submit(three_containers("true"))
        poll(lambda: client.application_report(app_id).final_status != "UNDEFINED")
        seconds = time.monotonic() - start
        if (status := client.application_report(app_id).final_status) != "SUCCEEDED":
            sys.exit(f"{app_id} ended as {status}")
    report(seconds=seconds)


def item(client: int, put: int) -> tuple[str, bytes]:
    return f"{client}/{put % KEYS}", b"%0*d" % (VALUE_BYTES, put)


def put_values(number: int, address: str, app_id: str, all_ready: Barrier) -> tuple[float, float]:
    """Runs in a process of its own, and returns when its timed puts began and ended."""
    with skein.ApplicationClient(address, app_id) as app:
        for put in range(UNTIMED_PUTS):
            app.kv.put(*item(number, put))
        all_ready.wait(PATIENCE)
        start = time.monotonic()  # On Linux, all processes share this clock.
        for put in range(UNTIMED_PUTS, UNTIMED_PUTS + TIMED_PUTS):
            app.kv.put(*item(number, put))
        return start, time.monotonic()


def puts_a_second(app: skein.ApplicationClient) -> float:
    fresh = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
    with fresh.Manager() as manager, ProcessPoolExecutor(CLIENTS, mp_context=fresh) as pool:
        all_ready = manager.Barrier(CLIENTS)
        clients = [pool.submit(put_values, number, app.address, app.id, all_ready) for number in range(CLIENTS)]
        starts, ends = zip(*(client.result() for client in clients))
    if app.kv.get_range() != dict(item(n, put) for n in range(CLIENTS) for put in range(UNTIMED_PUTS + TIMED_PUTS)):
        sys.exit("the store does not hold what was put")
    return CLIENTS * TIMED_PUTS / (max(ends) - min(starts))


def time_puts() -> None:
    with skein.Client() as client, client.submit_and_connect(three_containers("sleep 3600")) as app:
        try:
            poll(lambda: len(app.get_containers(states=["RUNNING"])) == 3)
            report(application=app.id, pid=os.getpid(), driver=client._proc.pid)
            input()
            report(puts=puts_a_second(app))
            input()
        finally:
            client.kill_application(app.id)


if __name__ == "__main__":
    {"result": time_a_result, "puts": time_puts}[sys.argv[1]]()
