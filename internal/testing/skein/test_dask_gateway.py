"""A Dask cluster from Dask Gateway's YARN backend, which submits through Skein as the user who asks for it."""

import os
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from dask_gateway import BasicAuth, Gateway

from support import await_end, until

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


def make_home(user):
    """Gives a user a folder in HDFS, as an administrator would."""
    settings = ElementTree.parse(Path(os.environ["HADOOP_CONF_DIR"], "hdfs-site.xml"))
    address = settings.findtext("property[name='dfs.namenode.http-address']/value")
    administrator = psutil.Process().username()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for operation in ["MKDIRS", f"SETOWNER&owner={user}"]:
        url = f"http://{address}/webhdfs/v1/user/{user}?user.name={administrator}&op={operation}"
        opener.open(urllib.request.Request(url, method="PUT")).close()


@pytest.fixture
def gateway(against, tmp_path):
    """Bob's connection to a server that runs as "gateway", whom the test cluster lets act for him."""
    if against != "embedded":
        make_home("bob")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "dask_gateway_config.py").write_text(CONFIG.format(port=port, programs=PROGRAMS))
    server = subprocess.Popen([PROGRAMS / "dask-gateway-server"], cwd=tmp_path, env=os.environ | {"HADOOP_USER_NAME": "gateway"})
    try:
        with Gateway(f"http://127.0.0.1:{port}", auth=BasicAuth("bob")) as gateway:

            def answers():
                assert server.poll() is None, "the server has ended"
                try:
                    return gateway.list_clusters() == []
                except Exception:  # Its proxy starts first, and has several ways to say that no server is behind it.
                    return False

            until(answers, "the gateway")
            yield gateway
    finally:
        server.terminate()
        server.wait()


def test_a_cluster_grows_computes_and_shrinks(client, gateway, against):
    def square(n):
        return n * n

    def place():
        return os.environ["SKEIN_APPLICATION_ID"], os.environ["SKEIN_CONTAINER_ID"], os.getpid()

    with gateway.new_cluster() as cluster, cluster.get_client(set_as_default=False) as dask:
        cluster.scale(2)
        dask.wait_for_workers(2)
        app_ids, names, pids = zip(*dask.run(place).values())
        (app_id,) = set(app_ids)
        assert sorted(names) == ["dask.worker_0", "dask.worker_1"]
        report = client.application_report(app_id)
        assert report.name == "dask-gateway"
        if against != "embedded":  # That one runs everything as its own user.
            assert report.user == "bob"
        for pid in [*pids, dask.run_on_scheduler(os.getpid)]:
            assert {c.laddr.ip for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}

        squares = dask.map(square, range(100))
        assert dask.submit(sum, squares).result() == 328350

        cluster.scale(1)
        until(lambda: client.application_report(app_id).usage.num_used_containers == 2, "one worker's container to go")
        assert len(dask.nthreads()) == 1
        assert dask.submit(max, squares).result() == 9801

    # Whether the scheduler exits before the gateway kills the application is a race.
    assert await_end(client, app_id).final_status in ("SUCCEEDED", "KILLED")
    assert gateway.list_clusters() == []
