"""Installs and starts the peers. Each function leaves a driver running, and returns the versions."""

import ctypes
import fcntl
import json
import os
import platform
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import urllib.request
from pathlib import Path

from .rig import HOST, Rig, RunError, Word, free_ports, start_postgres

RESTATE = "1.8.1"
# The crates are pinned in its Cargo.toml.
DRIVERS = Path(__file__).resolve().parent.parent / "peers"
CACHE = Path(os.environ.get("PEERS_CACHE") or Path.home() / ".cache/workflow-peers").resolve()
PEERS = ("restate", "dbos", "duroxide")


def call(*command: Word, cwd: Path | None = None) -> None:
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, cwd=cwd)


def npm(package: str, version: str) -> Path:
    """Returns the package's folder. Install scripts, which can report usage, are not run."""
    folder = CACHE / f"{package.split('/')[-1]}-{version}"
    if not (folder / ".installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
        call("npm", "install", *flags, "--prefix", folder, f"{package}@{version}")
        (folder / ".installed").touch()
    return folder / "node_modules" / package


def cargo(name: str) -> tuple[Path, str]:
    """Builds one driver from a copy of its sources. Returns the binary and its crates' versions."""
    build = CACHE / "rust"
    for source in DRIVERS.rglob("*.*"):
        copy = build / source.relative_to(DRIVERS)
        if not copy.exists() or copy.read_bytes() != source.read_bytes():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(source.read_bytes())
    call("cargo", "build", "-q", "--release", "--features", name, "--bin", name, "--target-dir", "target", cwd=build)
    pins = re.findall(rf'^({name}\S*) = . version = "=(.+?)"', (build / "Cargo.toml").read_text(), re.MULTILINE)
    return build / "target/release" / name, ", ".join(map(" ".join, pins))


def isolate() -> None:
    """Moves this process, and what it starts from now on, to a network with only loopback."""
    new_net, new_user, set_flags, up = 0x40000000, 0x10000000, 0x8914, 1
    uid, gid = os.geteuid(), os.getegid()
    if ctypes.CDLL(None).unshare(new_net | (new_user if uid else 0)):
        raise RunError("cannot make a network namespace; see PEERS_NO_ISOLATION in tests/load/README.md")
    if uid:
        for file, text in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", file).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def post(url: str, body: object) -> None:
    request = urllib.request.Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10).read()


def restate(rig: Rig, workload: str) -> str:
    package = "@restatedev/restate-server-linux-" + {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    server = npm(package, RESTATE) / "bin/restate-server"
    driver, sdk = cargo("restate")
    if not os.environ.get("PEERS_NO_ISOLATION"):
        isolate()  # The server looks for a newer release online, and no setting turns that off.
    node, admin, ingress, worker = (f"{HOST}:{port}" for port in free_ports(4))
    (rig.folder / "restate.toml").write_text(f"""
        base-dir = "{rig.data}"
        listen-mode = "tcp"
        bind-ip = "{HOST}"
        advertised-host = "{HOST}"
        bind-address = "{node}"
        advertised-address = "http://{node}"
        disable-telemetry = true
        log-filter = "warn"
        admin.bind-address = "{admin}"
        ingress.bind-address = "{ingress}"
        worker.invoker.inactivity-timeout = "{"1s" if workload == "parked" else "1m"}"
        # Faster than the defaults on one small machine; the log is still fsynced.
        default-num-partitions = {os.cpu_count()}
        bifrost.default-provider = "local"
        bifrost.local.rocksdb-disable-statistics = true
        worker.storage.rocksdb-disable-statistics = true
        worker.max-command-batch-size = 256
        rocksdb-perf-level = "disable"
        disable-prometheus = true
    """)
    env = {"AWS_EC2_METADATA_DISABLED": "true"}
    rig.start("server", server, "--no-logo", "-c", "restate.toml", env=env, stop=signal.SIGTERM)
    rig.start("worker", driver, "worker", env={"PEER_LISTEN": worker})
    rig.wait_for(lambda: post(f"http://{admin}/deployments", {"uri": f"http://{worker}"}))
    rig.wait_for(lambda: post(f"http://{ingress}/restate/call/Plain/step", 1))
    rig.start_driver("load", driver, "load", "workflow", env={"PEER_URL": f"http://{ingress}"})
    return f"restate-server {RESTATE}, {sdk}"


def library(rig: Rig, name: str, commit_delay_ms: float) -> str:
    """A peer that is a library on PostgreSQL, embedded in its driver."""
    driver, version = cargo(name)
    url, postgres = start_postgres(rig, commit_delay_ms)
    pool = os.environ.get("PEERS_POOL", "32")
    rig.start_driver("worker+load", driver, env={"PEER_URL": url, "PEERS_POOL": pool, "DUROXIDE_PG_POOL_MAX": pool})
    return f"{version}, {postgres}"
