"""Programs, ports and files for the tests."""

import base64
import json
import os
import random
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
CHART = ROOT / "deploy/chart"
TASSEL = os.environ["TASSEL_BIN"]

# Nothing of the caller's: no kubeconfig, Docker context, proxy or TASSEL_ variable.
HOME = tempfile.TemporaryDirectory()
ENVIRONMENT = {"PATH": os.environ["PATH"], "HOME": HOME.name, "KUBECONFIG": f"{HOME.name}/kubeconfig"}


class Failed(AssertionError):
    pass


def run(*command, input=None):
    arguments = [str(part) for part in command]
    done = subprocess.run(arguments, input=input, env=ENVIRONMENT, text=True, capture_output=True, timeout=120)
    if done.returncode:
        raise Failed(f"{arguments[0]} ended with {done.returncode}: {done.stderr}{done.stdout}")
    return done.stdout


def render(values, *settings, release="tassel"):
    flags = [f"--set-json={setting}" for setting in settings]
    text = run("helm", "template", release, CHART, "--namespace=flows", "--values", HERE / values, *flags)
    return by_name(yaml.safe_load_all(text))


def by_name(objects):
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects if each}


def decoded(secret):
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


def fetch(url, body=None, token=None, context=None):
    """The answer's status and text. The status is None if there is no answer."""
    headers = {"authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        with opener.open(request, timeout=10) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()
    except OSError as error:
        return None, str(error)


PORTS = iter(random.sample(range(10000, 32000), 1000))


def free_port():
    for port in PORTS:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise Failed("no free port")


def wait_until(check, describe):
    deadline = time.monotonic() + 60
    while not check():
        if time.monotonic() > deadline:
            raise Failed(f"gave up waiting: {describe()}")
        time.sleep(0.1)


def passes(*command):
    try:
        run(*command)
    except Failed:
        return False
    return True


def psql(url, statement):
    return run(f"{os.environ['TASSEL_TEST_PG_BIN']}/psql", "--no-psqlrc", url, "--command", statement)


class Process:
    def __init__(self, command, environment, log_file):
        self.log_file = log_file
        with log_file.open("w") as log:
            self.child = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def log(self):
        return self.log_file.read_text()

    def until(self, check):
        """Waits for the check to pass, for as long as the process runs."""

        def alive_and_passes():
            if self.child.poll() is not None:
                raise Failed(f"{self.child.args} ended with {self.child.returncode}: {self.log()}")
            return check()

        wait_until(alive_and_passes, self.log)

    def wait(self):
        return self.child.wait(timeout=120)

    def stop(self):
        self.child.terminate()
        return self.wait()

    def kill(self):
        self.child.kill()
        self.child.wait()


class Case(unittest.TestCase):
    """All that a test starts or makes ends with it."""

    maxDiff = None

    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, command, environment=None):
        process = Process([str(part) for part in command], ENVIRONMENT | (environment or {}), self.folder() / "log")
        self.addCleanup(process.kill)
        return process

    def database(self, name=None):
        """The URL of a new database on the test server, whose owner has the same name and no other rights."""
        name = name or f"chart_{random.getrandbits(48):x}"
        server = os.environ["TASSEL_TEST_POSTGRES"]
        psql(server, f"create role {name} login")
        self.addCleanup(psql, server, f"drop role {name}")
        psql(server, f"create database {name} owner {name}")
        self.addCleanup(psql, server, f"drop database {name} with (force)")
        return f"postgres://{name}@{host_and_port(server)}/{name}"

    def certificates(self, names):
        """The files of a TLS Secret, from an authority of its own."""
        folder = self.folder()
        new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1"]
        authority = ["-subj", "/CN=authority", "-addext", "keyUsage=keyCertSign"]
        run(*new, *authority, "-keyout", folder / "ca.key", "-out", folder / "ca.crt")
        leaf = ["-subj", "/CN=leaf", "-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"]
        leaf += ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
        run(*new, *leaf, "-keyout", folder / "tls.key", "-out", folder / "tls.crt")
        (folder / "ca.key").unlink()
        return folder

    def assert_balanced(self, count, *connection):
        def shares():
            return [node["partitions"] for node in json.loads(run(TASSEL, "cluster", "--json", *connection))["nodes"]]

        fair = sorted((256 + index) // count for index in range(count))
        wait_until(lambda: sorted(shares()) == fair, shares)

    def assert_runs_a_workflow(self, *connection):
        run(TASSEL, "deploy", HERE / "echo.yaml", *connection)
        instance = run(TASSEL, "start", "echo", *connection).strip()
        self.assert_echoes(instance, *connection)

    def assert_echoes(self, instance, *connection):
        run(TASSEL, "send", instance, "word", "--data", '"heard"', *connection)
        self.assertEqual(json.loads(run(TASSEL, "result", instance, *connection)), "heard")


def host_and_port(url):
    return urllib.parse.urlsplit(url).netloc.rpartition("@")[2]
