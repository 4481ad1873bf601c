"""Generates `tassel.v1` from the protos whenever the package is built."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Generate(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        protos, source = Path(self.root).parents[1] / "proto", Path(self.root) / "src"
        options = [f"--proto_path={protos}", f"--python_out={source}", f"--pyi_out={source}"]
        files = sorted(protos.glob("tassel/v1/*.proto"))
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, *files], check=True)
        (source / "tassel/v1/__init__.py").touch()
