"""Wall time: how fast it is read, and the manual's walk-through with PostgreSQL."""
import pathlib
import re
import socket

from harness import PERFGLASS, PERFS, Command, heading, made, race, row, run
from waits import USER, workplace

ROUND_TRIPS = 200000
CLIENTS, PGBENCH_SECONDS = 4, 5


def reading() -> None:
    """It needs root, for the tracepoints of its own command."""
    heading("Reading wall time", "Recording", "MB", "report", "Peak MB", "perf report", "perf sched timehist", "Its summary alone")
    recordings: dict[str, Command] = {"sched_switch with stacks": ["-g"], "sched_switch without stacks": []}
    for number, (name, stacks) in enumerate(recordings.items()):
        path = made(f"switches-{number}.data", lambda path: run([
            PERFS[0], "record", "-N", "--no-bpf-event", "-m", 4096, "-e", "sched:sched_switch", "-e", "sched:sched_waking",
            "--switch-events", *stacks, "-o", path, "--", PERFS[0], "bench", "sched", "pipe", "-l", ROUND_TRIPS]))
        ours, *peers = race([[PERFGLASS, "report", "--stdio", "-i", path], [PERFS[0], "report", "--stdio", "-i", path],
                             [PERFS[0], "sched", "timehist", "-i", path], [PERFS[0], "sched", "timehist", "-s", "-i", path]], runs=3)
        row(name, path.stat().st_size >> 20, ours, f"{ours.megabytes:.0f}", *map(ours.versus, peers))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def postgres() -> None:
    programs = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"), default=pathlib.Path("/usr/bin"))
    with workplace() as place:
        port = free_port()
        pg_ctl: Command = [*USER, programs / "pg_ctl", "-D", "db", "-w"]
        client: Command = ["env", "PGHOST=127.0.0.1", f"PGPORT={port}", "PGUSER=postgres", "PGDATABASE=postgres"]
        run([*USER, programs / "initdb", "-U", "postgres", "-A", "trust", "-D", "db"], place)
        run([*pg_ctl, "-l", "db.log", "-o", f"-p {port} -k {place} -c listen_addresses=127.0.0.1", "start"], place)
        try:
            server = (place / "db" / "postmaster.pid").read_text().split()[0]
            for name, scale, commits in (("One branch", 1, "on"), ("16 branches", 16, "on"),
                                         ("16 branches, asynchronous commits", 16, "off")):
                run([*client, programs / "pgbench", "-i", "-q", "-s", scale], place)
                run([*client, programs / "psql", "-c", "checkpoint"], place)
                printed = run([*USER, *client, f"PGOPTIONS=-c synchronous_commit={commits}", "./perfglass", "record", "-q", "--wall",
                               "-p", server, "--", programs / "pgbench", "-c", CLIENTS, "-T", PGBENCH_SECONDS], place)
                screen = run([*USER, "./perfglass", "report", "--stdio"], place)
                print(f"\n### PostgreSQL: {name}\n\n{re.findall('tps = [0-9]+', printed)[0]}\n\n```text\n{screen}```", flush=True)
        finally:
            run([*pg_ctl, "-m", "fast", "stop"], place)
