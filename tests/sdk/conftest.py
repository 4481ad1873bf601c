import contextlib
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from rig import ROOT, Driver, Node, certificate
from tassel import Client

# client/install puts the venv that runs these tests beside the npm package.
INSTALLED = Path(sys.prefix).parent
EXAMPLES = Path(os.environ.get("TASSEL_EXAMPLES", ROOT / "target/debug/examples"))
DRIVERS = {
    "rust": [EXAMPLES / "driver"],
    "typescript": ["node", INSTALLED / "driver.mjs"],
    "python_blocking": [sys.executable, Path(__file__).parent / "drivers/driver.py", "blocking"],
    "python_async": [sys.executable, Path(__file__).parent / "drivers/driver.py", "async"],
}


def definition(*steps, name="w", **keys):
    return json.dumps({"name": name, "do": steps, **keys})


def one_task(task, **modifiers):
    """A workflow that gives its input to the task of its own name, and outputs the result."""
    step = {"task": task, "input": "${input}", "into": "result", **modifiers}
    return definition(step, name=task, output="${result}")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in ("ADDRESS", "TOKEN", "TOKEN_FILE", "TLS_CA", "TLS_CERT", "TLS_KEY"):
        monkeypatch.delenv(f"TASSEL_{name}", raising=False)


@pytest.fixture
def keep():
    """Enters a context manager until the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def node(keep, tmp_path):
    return keep(Node("--data", tmp_path / "data"))


@pytest.fixture
def control(keep, node):
    """A client with a sound connection, to set the scene and see what happened."""
    return keep(Client(node.address))


@pytest.fixture
def cluster_flags():
    """The flags of the nodes of a new cluster."""
    server, name = os.environ["TASSEL_TEST_POSTGRES"], f"clients_{uuid.uuid4().hex}"
    psql = Path(os.environ["TASSEL_TEST_PG_BIN"]) / "psql"
    subprocess.run([psql, server, "--command", f"create database {name}"], check=True)
    return ["--store", f"{server.rpartition('/')[0]}/{name}", "--etcd", os.environ["TASSEL_TEST_ETCD"]]


@pytest.fixture(params=DRIVERS)
def drive(request, keep):
    """Starts the driver under test."""
    return lambda *arguments, **settings: keep(Driver([*DRIVERS[request.param], *arguments], **settings))


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    """A folder with certificates, and a file in which each role's token is `ROLE-token-0123456789`."""
    folder = tmp_path_factory.mktemp("secrets")
    for name, authority in [("ca", None), ("stranger", None), ("node", "ca"), ("client", "ca")]:
        certificate(folder, name, authority)
    roles = ("admin", "client", "worker", "viewer", "node")
    (folder / "tokens").write_text("".join(f"{role} the-{role} {token(role)}\n" for role in roles))
    return folder


def token(role):
    return f"{role}-token-0123456789"


def node_security(secrets):
    """The flags of a node with tokens and TLS."""
    files = {"--tokens-file": "tokens", "--tls-cert": "node.pem", "--tls-key": "node.key", "--tls-ca": "ca.pem"}
    return [f"{flag}={secrets / file}" for flag, file in files.items()]
