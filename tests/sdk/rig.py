"""Real nodes, the programs that talk to them, and a network between the two that can fail."""

import contextlib
import json
import os
import queue
import random
import socket
import subprocess
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TASSEL = Path(os.environ.get("TASSEL_BIN", ROOT / "target/debug/tassel")).resolve()
# Only a test that is failing waits this long.
TIMEOUT_SECONDS = 60


def until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def listener():
    """Listens below 32768, since higher ports are handed to outgoing connections at any moment."""
    while True:
        with contextlib.suppress(OSError):
            return socket.create_server(("127.0.0.1", random.SystemRandom().randrange(10000, 32768)))


def free_address():
    with listener() as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def environment(**settings):
    """This process's variables, with these as the only settings for Tassel."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("TASSEL_")}
    return others | {f"TASSEL_{name.upper()}": str(value) for name, value in settings.items()}


def background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Program(subprocess.Popen):
    """A process whose lines of output are queued. Leaving its `with` block kills it."""

    def __init__(self, command, stderr=None, **settings):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        super().__init__(command, **pipes, env=environment(**settings), encoding="utf-8")
        self.lines = queue.Queue()
        background(self._read)

    def _read(self):
        with self.stdout:
            for line in self.stdout:
                self.lines.put(line)
        self.lines.put("")

    def line(self):
        line = self.lines.get(timeout=TIMEOUT_SECONDS)
        assert line, f"{self.args} ended with status {self.wait()}"
        return line

    def rest(self):
        """All further lines, until the process ends."""
        return list(iter(lambda: self.lines.get(timeout=TIMEOUT_SECONDS), ""))

    def __exit__(self, *_):
        self.kill()
        self.wait()
        with contextlib.suppress(BrokenPipeError):
            self.stdin.close()


class Driver(Program):
    def next(self):
        return json.loads(self.line())

    def begin(self, op, **fields):
        print(json.dumps({"op": op, **fields}), file=self.stdin, flush=True)

    def finish(self):
        answer = self.next()
        assert "ok" in answer, answer
        return answer["ok"]

    def __call__(self, op, **fields):
        self.begin(op, **fields)
        return self.finish()

    def error(self, op, **fields):
        self.begin(op, **fields)
        return self.next()

    def refusal(self, op, **fields):
        """The code, in a form that every language's spelling comes to."""
        return self.error(op, **fields)["code"].replace("_", "").lower()


class Node(contextlib.AbstractContextManager):
    def __init__(self, *flags, address=None):
        self.address = address or free_address()
        self.command = [TASSEL, "serve", "--listen", self.address, *flags]
        self.start()

    def start(self):
        self.process = Program(self.command, stderr=subprocess.STDOUT)
        while "listening on" not in (line := self.process.line()):
            print(line, end="")

    def kill(self):
        self.process.__exit__()

    def __exit__(self, *_):
        self.kill()
        print("".join(f"{self.address}: {line}" for line in self.process.rest()), end="")


class Proxy(contextlib.AbstractContextManager):
    """Forwards TCP to a node. Faults affect the connections that exist; `is_open` affects new ones."""

    def __init__(self, node, is_open=True):
        self.target = ("127.0.0.1", int(node.address.rpartition(":")[2]))
        self.is_open = is_open
        self.listener = listener()
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.pairs, self.ignored = [], set()
        background(self._accept)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                if not self.is_open:
                    near.close()
                    continue
                far = socket.create_connection(self.target)
                self.pairs.append((near, far))
                background(self._forward, near, far)
                background(self._forward, far, near)

    def _forward(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if source not in self.ignored:
                    sink.sendall(data)
        if source not in self.ignored:
            shut(sink)

    def lose_answers(self):
        self.ignored.update(far for _, far in self.pairs)

    def freeze(self):
        self.ignored.update(end for pair in self.pairs for end in pair)

    def cut(self):
        for end in [end for pair in self.pairs for end in pair]:
            shut(end)

    def __exit__(self, *_):
        for end in [self.listener, *(end for pair in self.pairs for end in pair)]:
            shut(end)
            end.close()


def shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def certificate(folder, name, authority=None):
    """Makes NAME.pem and NAME.key: for this machine and signed by `authority`, or an authority's own."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-out", f"{name}.pem", "-keyout", f"{name}.key"]
    if authority:
        command += ["-CA", f"{authority}.pem", "-CAkey", f"{authority}.key"]
        command += [
            "-addext",
            "subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1",
            "-addext",
            "basicConstraints=CA:FALSE",
        ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def blocks(page):
    """The language and text of each fenced block on a page under docs/."""
    return [block.split("\n", 1) for block in (ROOT / "docs" / page).read_text().split("```")[1::2]]
