"""A Dask cluster from Dask Gateway's YARN backend, which submits through Skein as the user who asks for it."""

import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from dask_gateway import BasicAuth, Gateway

from support import await_end, fetch, until

PROGRAMS = Path(sys.executable).parent
CONFIG = """
from dask_gateway_server.backends.yarn import YarnBackend

# The scheduler and the dashboards would listen on every interface.
YarnBackend.default_host = "127.0.0.1"
c.DaskGateway.backend_class = YarnBackend
c.Proxy.address = "127.0.0.1:{port}"
c.YarnBackend.cluster_start_timeout = c.YarnBackend.worker_start_timeout = 120
# The defaults are dask-scheduler and dask-worker, which Dask no longer has.
c.YarnClusterConfig.scheduler_cmd = ["{programs}/dask", "scheduler"]
c.YarnClusterConfig.worker_cmd = ["{programs}/dask", "worker", "--host", "127.0.0.1", "--no-nanny"]
c.YarnClusterConfig.scheduler_memory = c.YarnClusterConfig.worker_memory = "512 M"
"""


@pytest.fixture
def address(bobs_home, tmp_path):
    """The address of a server that runs as "gateway", whom the test cluster lets act for bob."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "dask_gateway_config.py").write_text(CONFIG.format(port=port, programs=PROGRAMS))
    server = subprocess.Popen([PROGRAMS / "dask-gateway-server"], cwd=tmp_path, env=os.environ | {"HADOOP_USER_NAME": "gateway"})

    def answers():
        assert server.poll() is None, "the server has ended"
        try:
            return fetch(f"http://127.0.0.1:{port}/api/health")[0] == 200
        except OSError:
            return False

    try:
        until(answers, "the gateway")
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def test_a_cluster_grows_computes_and_shrinks(client, address, against):
    # Workers cannot import this module, so these are local, which makes Dask send their code.
    def square(n):
        return n * n

    def place():
        return os.environ["SKEIN_APPLICATION_ID"], os.environ["SKEIN_CONTAINER_ID"], os.getpid()

    async def use(cluster, dask):
        await cluster.scale(2)
        await dask.wait_for_workers(2)
        app_ids, names, pids = zip(*(await dask.run(place)).values())
        (app_id,) = set(app_ids)
        assert sorted(names) == ["dask.worker_0", "dask.worker_1"]
        for pid in [*pids, await dask.run_on_scheduler(os.getpid)]:
            assert {c.laddr.ip for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}

        squares = dask.map(square, range(100))
        assert await dask.submit(sum, squares) == 328350

        await cluster.scale(1)
        await asyncio.to_thread(until, lambda: client.application_report(app_id).usage.num_used_containers == 2, "a worker to go")
        assert len(await dask.nthreads()) == 1
        assert await dask.submit(max, squares) == 9801
        return app_id

    async def as_bob():
        async with Gateway(address, auth=BasicAuth("bob"), asynchronous=True) as gateway:
            async with gateway.new_cluster() as cluster, cluster.get_client() as dask:
                return await use(cluster, dask)

    report = await_end(client, asyncio.run(as_bob()))
    assert report.name == "dask-gateway"
    # Whether the scheduler exits before the gateway kills the application is a race.
    assert report.final_status in ("SUCCEEDED", "KILLED")
    if against != "embedded":  # That one runs everything as its own user.
        assert report.user == "bob"
