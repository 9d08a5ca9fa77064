"""Puts the compiled form of signer.proto in the package, so that no generated code is kept."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from grpc_tools import protoc  # type: ignore[import-untyped]
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DESCRIPTOR = "rnsign/signer.binpb"


class CompileProto(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.mkdtemp()
        root, in_place = Path(self.root), version == "editable"
        output = root / DESCRIPTOR
        if not (root / "PKG-INFO").exists():  # A source distribution has it compiled.
            output = output if in_place else Path(self.folder, output.name)
            protos = root.parents[1] / "proto"
            if protoc.main(["protoc", f"-I{protos}", f"-o{output}", "rnsign/v1/signer.proto"]):
                raise RuntimeError("cannot compile signer.proto; install from a whole checkout")
        if not in_place:
            build_data["force_include"][str(output)] = DESCRIPTOR

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.folder)
