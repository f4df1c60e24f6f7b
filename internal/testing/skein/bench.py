"""Runs bench_program.py against Bobbin and against Skein in turn, prints a table, and fails if a target is missed.

It needs a YARN cluster on this machine and Java for Skein, which "make bench-skein" gives it through with-java.sh.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import psutil

PROGRAM = [sys.executable, str(Path(__file__).with_name("bench_program.py"))]
PATIENCE = 120
# A running application has been left alone for this many seconds when its resting memory is read.
REST = 5

# One run's figures, each by the name that its Row gives.
Figures = dict[str, float]


class Printed(TypedDict, total=False):
    """One line of bench_program.py's."""

    application: str
    pid: int
    driver: int
    seconds: float
    puts: float


@dataclass
class Row:
    figure: str
    title: str
    form: str
    # How many times better than Skein's figure Bobbin's must be.
    target: float | None = None
    more_is_better: bool = False


ROWS = [
    Row("seconds", "From `skein.Client()` to the result of three containers", "{:.2f} s", target=10),
    Row("command", "The whole command, with Python's start and the driver's end", "{:.2f} s"),
    Row("peak", "Driver and master: peak resident memory", "{:.1f} MiB", target=10),
    Row("resting", f"Resident {REST} s later", "{:.1f} MiB"),
    Row("anonymous", "Resident, and not pages of program files", "{:.1f} MiB"),
    Row("peak after puts", "Peak resident memory after the puts", "{:.1f} MiB"),
    Row("puts", "Puts a second from 16 clients", "{:,.0f}", target=0.5, more_is_better=True),
]


def in_containers(part_of_id: str = "") -> list[psutil.Process]:
    """Returns the processes of this network namespace's containers. Other clusters on the machine are in other ones."""
    here = Path("/proc/self/ns/net").readlink()
    found = []
    for process in psutil.process_iter():
        try:
            container = process.environ().get("CONTAINER_ID")
            if container and part_of_id in container and Path(f"/proc/{process.pid}/ns/net").readlink() == here:
                found.append(process)
        except (psutil.Error, OSError):  # It has ended, or is another user's.
            continue
    return found


def await_idle() -> None:
    """Waits until the last run's master has gone, so that it takes no processor from the next."""
    deadline = time.monotonic() + PATIENCE
    while left := in_containers():
        if time.monotonic() > deadline:
            sys.exit(f"the cluster still runs {left}")
        time.sleep(0.1)


def mebibytes(processes: Iterable[psutil.Process], field: str) -> float:
    """Sums a field of /proc/PID/status. The kernel keeps the peak itself, so none is missed."""
    lines = [line.split() for p in processes for line in Path(f"/proc/{p.pid}/status").read_text().splitlines()]
    return sum(int(line[1]) for line in lines if line[0] == f"{field}:") / 1024


def driver_and_master(command: subprocess.Popen[str], started: Printed) -> set[psutil.Process]:
    """Returns the driver, whatever stands between the command and the program, and all in the master's container."""
    driver, program = psutil.Process(started["driver"]), psutil.Process(started["pid"])
    master = in_containers(started["application"].removeprefix("application") + "_01_000001")
    if not master:
        sys.exit("found no process in the master's container")
    launcher = psutil.Process(command.pid)
    processes = {launcher, *launcher.children(recursive=True), driver, *master} - {program}
    print("  memory of", ", ".join(f"{p.name()} ({mebibytes([p], 'VmHWM'):.1f} MiB)" for p in processes), file=sys.stderr)
    return processes


def results(output: Iterable[str]) -> Iterator[Printed]:
    """Skein's driver may write to the program's output too."""
    return (json.loads(line) for line in output if line.startswith("{"))


def measure_result(prefix: list[str]) -> Figures:
    await_idle()
    start = time.monotonic()
    done = subprocess.run([*prefix, *PROGRAM, "result"], stdout=subprocess.PIPE, text=True, check=True)
    return {"command": time.monotonic() - start} | next(results(done.stdout.splitlines()))


def measure_memory_and_puts(prefix: list[str]) -> Figures:
    await_idle()
    with subprocess.Popen([*prefix, *PROGRAM, "puts"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as command:
        printed = results(command.stdout)
        processes = driver_and_master(command, next(printed))
        figures = {"peak": mebibytes(processes, "VmHWM"), "anonymous": mebibytes(processes, "RssAnon")}
        time.sleep(REST)
        figures["resting"] = mebibytes(processes, "VmRSS")
        print(file=command.stdin, flush=True)
        figures |= next(printed) | {"peak after puts": mebibytes(processes, "VmHWM")}
        command.communicate("\n")
    if command.returncode:
        sys.exit(f"{command.args} exited with {command.returncode}")
    return figures


def print_table(runs: dict[str, list[Figures]]) -> list[str]:
    """Returns the titles of the rows that miss their target."""
    missed = []
    print(f"\n| Median of {len(runs['Bobbin'])} | Bobbin | Skein | Target |\n|---|---|---|---|")
    for row in ROWS:
        ours, theirs = (statistics.median(run[row.figure] for run in runs[name]) for name in ["Bobbin", "Skein"])
        advantage = ours / theirs if row.more_is_better else theirs / ours
        verdict = ""
        if row.target:
            verdict = f"{row.target}x: {'met' if advantage >= row.target else 'MISSED'}"
            if advantage < row.target:
                missed.append(row.title)
        print(f"| {row.title} | {row.form.format(ours)} ({advantage:.2f}x) | {row.form.format(theirs)} | {verdict} |")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bobbin", help="the path of the program")
    parser.add_argument("--repeats", type=int, default=5, choices=range(1, 100), metavar="N")
    args = parser.parse_args()
    prefixes = {"Bobbin": [args.bobbin, "skein", "exec", "--cluster", "yarn", "--"], "Skein": []}

    # An untimed run warms the daemons' compilers for both, makes the certificate, and caches Bobbin's binary.
    for prefix in prefixes.values():
        measure_result(prefix)
    runs = {name: [] for name in prefixes}
    for _ in range(args.repeats):
        for name, prefix in prefixes.items():  # They take turns, so that drift affects them alike.
            runs[name].append(measure_result(prefix) | measure_memory_and_puts(prefix))
            print(name, {figure: round(value, 2) for figure, value in runs[name][-1].items()}, file=sys.stderr)
    if missed := print_table(runs):
        sys.exit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
