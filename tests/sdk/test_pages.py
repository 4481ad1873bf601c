"""The first program on each client's page runs as written."""

import sys

import pytest

from conftest import INSTALLED
from rig import Program, blocks


@pytest.mark.parametrize(
    ("language", "interpreter", "file"), [("python", sys.executable, "first.py"), ("typescript", "node", "first.mjs")]
)
def test_the_first_program(keep, node, language, interpreter, file):
    program = next(text for kind, text in blocks(f"{language}-client.md") if kind in ("python", "js"))
    (INSTALLED / file).write_text(program)
    run = keep(Program([interpreter, INSTALLED / file], address=node.address))
    assert (run.rest(), run.wait()) == (["Hello, Ada!\n"], 0)
