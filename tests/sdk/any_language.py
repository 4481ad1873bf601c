"""Runs the commands of docs/any-language.md, in order, in one shell, against a new node.

A `json` block shows what the commands before it print, or the part of that which never varies.
"""

import json
import subprocess
import tempfile

from rig import TIMEOUT_SECONDS, Node, blocks, environment

SEPARATOR = "\x1e"


def shows(shown, printed):
    if isinstance(shown, dict):
        return all(key in printed and shows(value, printed[key]) for key, value in shown.items())
    if isinstance(shown, list):
        return len(shown) == len(printed) and all(map(shows, shown, printed))
    return shown == printed


page = blocks("any-language.md")
script = f"printf '{SEPARATOR}'\n".join(text for kind, text in page if kind == "sh")
with tempfile.TemporaryDirectory() as folder, Node("--data", folder) as node:
    command = ["bash", "-euo", "pipefail", "-c", script]
    output = subprocess.check_output(
        command, cwd=folder, env=environment(address=node.address), timeout=TIMEOUT_SECONDS
    )

outputs, compared = iter(output.decode().split(SEPARATOR)), 0
for kind, text in page:
    if kind == "sh":
        printed = next(outputs)
    elif kind == "json":
        assert shows(json.loads(text), json.loads(printed)), f"the page shows\n{text}but the command printed\n{printed}"
        compared += 1
assert compared
print(f"docs/any-language.md: the commands ran, and {compared} answers are as shown")
