"""Starts Tassel, with its default settings."""

import argparse
import json
import signal
import subprocess
from pathlib import Path

from .rig import HOST, Figures, Rig, RunError, Word, clean_environment, free_ports, knock, output, start_postgres

ROOT = Path(__file__).resolve().parents[3]
SETUPS = {"sqlite": "SQLite", "postgres": "One node on PostgreSQL", "cluster": "Three nodes"}


def add_binary_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tassel", type=Path, metavar="BINARY", help="default: a release build of this checkout")


def find_binary(given: Path | None) -> Path:
    if given:
        return given.resolve()
    subprocess.run(["cargo", "build", "--release", "--locked", "-p", "tassel"], check=True, cwd=ROOT)
    metadata = output("cargo", "metadata", "--no-deps", "--format-version=1", "--manifest-path", ROOT / "Cargo.toml")
    return Path(json.loads(metadata)["target_directory"], "release/tassel")


def start_etcd(rig: Rig) -> str:
    port, peer_port = free_ports(2)
    url, peer_url = f"http://{HOST}:{port}", f"http://{HOST}:{peer_port}"
    flags = (
        f"--data-dir={rig.folder / 'etcd'}",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
    )
    rig.start("etcd", "etcd", *flags)
    rig.wait_for(lambda: knock(port))
    return url


class Tassel:
    """Running nodes, and the command aimed at them."""

    def __init__(self, rig: Rig, binary: Path, setup: str, commit_delay_ms: float = 0) -> None:
        self.rig, self.binary, self.version = rig, binary, output(binary, "--version")
        self.storage: list[Word] = ["--data", rig.data]
        if setup != "sqlite":
            url, postgres = start_postgres(rig, commit_delay_ms)
            self.storage = ["--store", url, "--etcd", start_etcd(rig)]
            self.version += f", {postgres}"
        roles = ["server-1", "server-2", "server-3"] if setup == "cluster" else ["server"]
        self.ports = dict(zip(roles, free_ports(len(roles)), strict=True))
        self.address = ",".join(f"{HOST}:{port}" for port in self.ports.values())
        self.start_nodes()

    def start_nodes(self) -> None:
        for role, port in self.ports.items():
            self.rig.start(role, self.binary, "serve", f"--listen={HOST}:{port}", *self.storage, stop=signal.SIGTERM)
        self.rig.wait_for(self.check_shares)

    def stop_nodes(self) -> None:
        self.rig.stop(*self.ports)

    def check_shares(self) -> None:
        for port in self.ports.values():
            knock(port)
        cluster = json.loads(self.command("cluster", "--json"))
        shares = [node["partitions"] for node in cluster["nodes"]]
        if len(shares) < len(self.ports) or sum(shares) < cluster["partitions"] or max(shares) > min(shares) + 2:
            raise RunError(f"the nodes own {shares} partitions")

    def start_driver(self) -> None:
        self.rig.start_driver("worker+load", self.binary, "bench", "driver", "--address", self.address)

    def command(self, *words: Word) -> str:
        command = [self.binary, *words, "--address", self.address]
        return subprocess.check_output(command, text=True, env=clean_environment()).strip()

    def bench(self, *words: object) -> Figures:
        figures: Figures = json.loads(self.command("bench", *map(str, words), "--json"))
        return figures


def node_mb(by_role: dict[str, int]) -> int:
    """The memory of the largest server."""
    return max(mb for role, mb in by_role.items() if role.startswith("server"))
