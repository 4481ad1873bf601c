"""The processes of one run, and what they use."""

import contextlib
import json
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

HOST = "127.0.0.1"
CAP_S = 120

T = TypeVar("T")
Word = str | Path
Figures = dict[str, Any]


class RunError(Exception):
    """A run that gave no valid figures."""


def output(*command: Word) -> str:
    return subprocess.check_output(command, text=True).strip()


def free_ports(count: int) -> list[int]:
    """Ports below the range of outgoing connections, which would collide with them."""
    ports: list[int] = []
    while len(ports) < count:
        port = random.randrange(20_000, 32_768)
        with contextlib.suppress(OSError), socket.create_server((HOST, port)):
            ports += [] if port in ports else [port]
    return ports


def knock(port: int) -> None:
    socket.create_connection((HOST, port)).close()


def family(pid: int) -> list[int]:
    """A process and its direct children (PostgreSQL's backends)."""
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def read_counter(pids: list[int], file: str, field: str) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{field}:")[1].split()[0])
    return total


def cpu_seconds(pid: int) -> float:
    ticks = 0
    for member in family(pid):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_mb(pid: int, field: str) -> int:
    """`field` of a lone process; summed PSS for a family, so that shared buffers count once."""
    members = family(pid)
    file, field = ("status", field) if len(members) == 1 else ("smaps_rollup", "Pss")
    return round(read_counter(members, file, field) / 1024)


class Rig:
    """The processes of one run, by role, and their scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.data = folder, folder / "data"
        self.data.mkdir()
        self.running: dict[str, tuple[subprocess.Popen[str], signal.Signals]] = {}
        self.begun = 0.0
        self.driver: subprocess.Popen[str] | None = None

    def start(
        self,
        role: str,
        *command: Word,
        env: Mapping[str, str] | None = None,
        stop: signal.Signals = signal.SIGKILL,
        **options: Any,
    ) -> subprocess.Popen[str]:
        self.begun = self.begun or time.monotonic()
        env = {**clean_environment(), **(env or {})}
        with (self.folder / f"{role}.log").open("a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options}
            process = subprocess.Popen(command, cwd=self.folder, env=env, text=True, **options)
        self.running[role] = (process, stop)
        return process

    def start_driver(self, role: str, *command: Word, env: Mapping[str, str] | None = None) -> None:
        self.driver = self.start(role, *command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ask(None, CAP_S)

    def ask(self, order: Figures | None, timeout: float) -> Figures:
        """Gives the driver an order, if any, and returns its next line."""
        assert self.driver and self.driver.stdin and self.driver.stdout
        if order:
            print(json.dumps(order), file=self.driver.stdin, flush=True)
        if not select.select([self.driver.stdout], [], [], timeout)[0]:
            raise RunError(f"not finished after {timeout:g} s")
        reply: Figures = json.loads(self.driver.stdout.readline() or '{"error": "the driver exited"}')
        if "error" in reply:
            raise RunError(reply["error"])
        return reply

    def wait_for(self, probe: Callable[[], object]) -> None:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and all(p.poll() is None for p, _ in self.running.values()):
            with contextlib.suppress(OSError, RunError, subprocess.CalledProcessError):
                probe()
                return
            time.sleep(0.02)
        raise RunError("did not start")

    def each(self, measure: Callable[[int], T]) -> dict[str, T]:
        return {role: measure(process.pid) for role, (process, _) in self.running.items()}

    def cpu_seconds(self) -> dict[str, float]:
        return self.each(cpu_seconds)

    def memory_mb(self) -> dict[str, int]:
        return self.each(lambda pid: memory_mb(pid, "VmRSS"))

    def peak_memory_mb(self) -> dict[str, int]:
        return self.each(lambda pid: memory_mb(pid, "VmHWM"))

    def written_bytes(self) -> int:
        """What all processes have sent towards the disk so far."""
        return sum(self.each(lambda pid: read_counter(family(pid), "io", "write_bytes")).values())

    def settle(self) -> float:
        """Waits, a minute at most, until the processes use under a fifth of a core. Returns their use."""
        for _ in range(20):
            before = sum(self.cpu_seconds().values())
            time.sleep(3)
            if (cores := (sum(self.cpu_seconds().values()) - before) / 3) < 0.2:
                break
        return round(cores, 2)

    def disk_bytes(self) -> int:
        """Excludes the write-ahead logs of PostgreSQL and SQLite."""
        files = (f for f in self.data.rglob("*") if f.is_file() and "pg_wal" not in f.parts)
        return sum(f.stat().st_size for f in files if not f.name.endswith(("-wal", "-shm")))

    def stop(self, *roles: str) -> None:
        """Stops these roles, or else all, the newest first."""
        for role in reversed(roles or list(self.running)):
            process, how = self.running.pop(role)
            process.send_signal(how)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def clean_environment() -> dict[str, str]:
    """Without what could send a process to a proxy, or to the user's own nodes and store."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.lower().endswith("_proxy") or name.startswith(("TASSEL_", "ETCD_")))
    }


@contextlib.contextmanager
def new_rig() -> Iterator[Rig]:
    """A rig that is stopped afterwards, also on SIGTERM. A failure shows the end of each log."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="tassel-load-") as folder:
        rig = Rig(Path(folder))
        try:
            yield rig
        except (RunError, OSError, subprocess.CalledProcessError) as error:
            for log in rig.folder.glob("*.log"):
                print(f"--- {log.name}\n{log.read_text(errors='replace')[-1500:]}", file=sys.stderr)
            raise RunError(str(error)) from error
        finally:
            rig.stop()


def start_postgres(rig: Rig, commit_delay_ms: float) -> tuple[str, str]:
    """Starts a new PostgreSQL cluster, set alike for every engine. Returns its URL and its version."""
    tools = Path(os.environ.get("PEERS_PG_BIN") or output("pg_config", "--bindir"))
    owner: dict[str, Any] = {}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        owner = {"user": "postgres", "group": "postgres", "extra_groups": []}
        rig.folder.chmod(0o711)
        shutil.chown(rig.data, "postgres", "postgres")
    initdb = [f"{tools}/initdb", "-D", str(rig.data), "-U", "peers", "-A", "trust", "-E", "UTF8", "--no-locale"]
    subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, cwd=rig.folder, **owner)
    port, delayed_port = free_ports(2)
    settings = (
        f"--listen_addresses={HOST}",
        f"--port={port}",
        "--unix_socket_directories=",
        "--max_connections=200",
        "--shared_buffers=1GB",
        "--max_wal_size=4GB",
        "--fsync=on",
        "--synchronous_commit=on",
    )
    rig.start("database", tools / "postgres", "-D", rig.data, *settings, stop=signal.SIGINT, **owner)
    rig.wait_for(lambda: output(tools / "pg_isready", "-h", HOST, "-p", str(port), "-U", "peers", "-d", "postgres"))
    if commit_delay_ms:
        proxy = Path(__file__).with_name("delay.py")
        rig.start("proxy", sys.executable, proxy, str(delayed_port), str(port), str(commit_delay_ms))
        rig.wait_for(lambda: knock(delayed_port))
        port = delayed_port
    version = output(tools / "postgres", "--version").split()[2]
    return f"postgresql://peers:peers@{HOST}:{port}/postgres?sslmode=disable", f"PostgreSQL {version}"
