"""Puts the compiled form of signer.proto in the wheel, so that no generated code is kept."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from grpc_tools import protoc  # type: ignore[import-untyped]
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileProto(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.mkdtemp()
        protos, output = Path(self.root).parents[1] / "proto", f"{self.folder}/signer.binpb"
        if protoc.main(["protoc", f"-I{protos}", f"-o{output}", "rnsign/v1/signer.proto"]) != 0:
            raise RuntimeError("cannot compile signer.proto; install from a whole checkout")
        build_data["force_include"][output] = "rnsign/signer.binpb"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.folder)
