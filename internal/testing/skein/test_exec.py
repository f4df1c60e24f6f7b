"""What a program finds under "bobbin skein exec". No cluster is chosen, so each run has a private one."""

import sys

import pytest

from support import run

pytestmark = pytest.mark.only("embedded")

PROGRAM = """
import skein
service = skein.Service(resources=skein.Resources(128, 1), script="skein kv put current --key word --value hello; sleep 600")
with skein.Client() as client, client.submit_and_connect(skein.ApplicationSpec(services={"main": service})) as app:
    print(app.kv.wait("word").decode())
    app.shutdown()
"""


@pytest.fixture
def execute(bobbin, tmp_path):
    """Runs a command as a user who has no cluster, and only the variables given."""

    def execute(*command, status=0, **env):
        return run(bobbin.path, "skein", "exec", "--", *command, status=status, env={"HOME": str(tmp_path), **env})

    return execute


def install(folder, *names):
    """Makes programs that say how they were called."""
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).write_text('#!/bin/sh\nprintf "[%s]" "$0" "$@" "$(/bin/cat)"\nexit 7\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def path_without_java(tmp_path):
    """A PATH with the usual programs, but neither java nor yarn."""
    folder = tmp_path / "usual"
    folder.mkdir()
    run("cp", "--symbolic-link", "--recursive", "/usr/bin/.", folder)
    for name in ["java", "yarn"]:
        (folder / name).unlink(missing_ok=True)
    return str(folder)


def test_a_program_needs_no_java_no_yarn_and_no_cluster(execute, path_without_java):
    assert execute(sys.executable, "-c", PROGRAM, PATH=path_without_java).stdout == "hello\n"


def test_a_program_reaches_bobbin_though_it_has_a_java_home(execute, tmp_path):
    install(tmp_path / "jdk/bin", "java")
    assert execute(sys.executable, "-c", PROGRAM, PATH="/usr/bin:/bin", JAVA_HOME=str(tmp_path / "jdk")).stdout == "hello\n"


@pytest.mark.parametrize(
    ("line", "reached"),
    [
        ("java -jar 'my app.jar'", "[{}/bin/java][-jar][my app.jar][input]"),
        ("$JAVA_HOME/bin/java -version", "[{}/jdk/bin/java][-version][input]"),
        ("$JAVA_HOME/bin/javac Main.java", "/bin/javac][Main.java][input]"),
        ("yarn application -list", "[{}/bin/yarn][application][-list][input]"),
        ("yarn classpath", "[{}/bin/yarn][classpath][input]"),
    ],
)
def test_other_uses_of_java_and_yarn_reach_the_real_ones(execute, tmp_path, line, reached):
    path = install(tmp_path / "bin", "java", "yarn")
    install(tmp_path / "jdk/bin", "java", "javac")
    done = execute("/bin/sh", "-c", f"echo input | {line}", status=7, PATH=str(path), JAVA_HOME=str(tmp_path / "jdk"))
    assert done.stdout.endswith(reached.format(tmp_path))


def test_a_script_that_finds_javas_home(execute, tmp_path):
    path = install(tmp_path / "jdk/bin", "java", "javac")
    script = 'home=$(dirname "$(dirname "$(readlink -f "$(command -v java)")")"); echo input | "$home/bin/javac" Main.java'
    assert execute("sh", "-c", script, status=7, PATH=f"{path}:/usr/bin:/bin").stdout.endswith("/bin/javac][Main.java][input]")


@pytest.mark.parametrize("name", ["java", "yarn"])
def test_other_uses_fail_where_there_is_no_real_one(execute, path_without_java, name):
    assert name in execute("sh", "-c", f"{name} -version", status=127, PATH=path_without_java).stderr
