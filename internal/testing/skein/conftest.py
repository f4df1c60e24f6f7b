"""The tests' options and markers, and the driver and applications that they share. test.sh starts them."""

import contextlib
from pathlib import Path

import pytest
import skein

pytest.register_assert_rewrite("support")

from support import Bobbin, Containers, await_end, run, spec  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--against", choices=["embedded", "yarn", "java"], help="what answers the client")
    parser.addoption("--bobbin", help="the path of the program")


def pytest_collection_modifyitems(config, items):
    against = config.getoption("against")

    def applies(item):
        if against == "java" and item.get_closest_marker("bobbin"):
            return False
        return all(against in marker.args for marker in item.iter_markers("only"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    # The check that every call was made has to come last.
    items[:] = sorted(filter(applies, items), key=lambda item: item.path.name == "test_protocol.py")
    for item in items:
        if against == "java" and (marker := item.get_closest_marker("differs")):
            item.add_marker(pytest.mark.xfail(reason=marker.args[0], strict=True))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def fail_if_skipped(report):
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def against(pytestconfig):
    return pytestconfig.getoption("against")


@pytest.fixture(scope="session")
def bobbin(pytestconfig):
    return Bobbin(pytestconfig.getoption("bobbin"))


@pytest.fixture(scope="session", autouse=True)
def answered():
    """The calls that have succeeded in this process, as pairs of a service and a method."""
    calls = set()
    base = skein.core._ClientBase
    call = base._call

    def call_and_note(self, method, *args, **kwargs):
        reply = call(self, method, *args, **kwargs)
        calls.add(("Driver" if isinstance(self, skein.Client) else "AppMaster", method))
        return reply

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "_call", call_and_note)
        yield calls


@pytest.fixture(scope="session")
def bobs_home(against):
    """Gives the user bob a folder in HDFS, as an administrator would."""
    if against != "embedded":
        cluster = Path(__file__).parents[3] / "testdata/yarn/cluster.sh"
        for command in ["-mkdir -p /user/bob", "-chown bob /user/bob", "-chmod 755 /user"]:
            run(cluster, "java", "org.apache.hadoop.fs.FsShell", *command.split())


@pytest.fixture(scope="session")
def client():
    with skein.Client() as client:
        yield client


@pytest.fixture(scope="session")
def running(client):
    """Gives a context in which a spec runs. At its end the application is killed, if it is still there."""

    @contextlib.contextmanager
    def running(application_spec):
        with client.submit_and_connect(application_spec) as app:
            try:
                yield app
            finally:
                if client.application_report(app.id).final_status == "UNDEFINED":
                    client.kill_application(app.id)

    return running


@pytest.fixture(scope="session")
def containers(tmp_path_factory):
    return Containers(tmp_path_factory.mktemp("containers"))


@pytest.fixture(scope="session")
def shared_spec(containers, tmp_path_factory):
    """The spec of `app`. A test that starts containers has a service of its own, so that no other moves its numbers."""
    files = tmp_path_factory.mktemp("files")
    (files / "note.txt").write_text("a note\n")
    run("tar", "czf", "bundle.tar.gz", "note.txt", cwd=files)
    services = {
        name: containers.service(instances=0)
        for name in ["scaled", "killed", "done", "owner", "gate", "inside", "commanded"]
    }
    services["keeper"] = containers.service(
        env={"PLAIN": "two  words", "EXPANDED": "$CONTAINER_ID/${NM_HOST}/end"},
        files={"renamed.txt": str(files / "note.txt"), "bundle": str(files / "bundle.tar.gz")},
    )
    services["added"] = containers.service(instances=0, env={"COLOUR": "red", "SHAPE": "round"})
    services["flaky"] = containers.service(instances=0, max_restarts=1, allow_failures=True)
    services["gated"] = containers.service(instances=0, depends=["gate"])
    return spec("shared", services=services, tags={"first", "second"})


@pytest.fixture(scope="session")
def app(running, shared_spec, containers):
    """An application that lives as long as the tests, and whose container keeper_0 is running."""
    with running(shared_spec) as app:
        containers.find(app, "keeper_0")
        yield app


@pytest.fixture
def kv(app):
    """The store of `app`, emptied."""
    app.kv.clear()
    return app.kv


@pytest.fixture(scope="session")
def ended(client):
    """The report of an application whose two containers have each written to both streams, and succeeded."""
    script = 'echo "out of $SKEIN_CONTAINER_ID"; echo "err of $SKEIN_CONTAINER_ID" >&2; echo last'
    talker = skein.Service(instances=2, resources=skein.Resources(128, 1), script=script)
    return await_end(client, client.submit(spec("ended", services={"talker": talker})))
