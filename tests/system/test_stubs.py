"""Code that is generated from signer.proto: ours is current, and other people's keeps its names."""

import re
import shutil
from pathlib import Path

import pytest
from golang import CLIENT, TESTS, in_turn
from programs import ROOT, put, run
from service import FIRST, serve, verifier

RELEASED = sorted((ROOT / "tests/released").glob("*/interface/signer.proto"))


def files_in(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_the_go_stubs_are_those_of_the_protocol():
    # buf puts its output under this folder, by the template's relative paths.
    in_turn("buf", "generate", "--output", Path.cwd() / "tests/system/go", cwd=TESTS)
    assert files_in(Path("client/go/rnsignv1")) == files_in(CLIENT / "rnsignv1"), (
        "run `buf generate` in tests/system/go"
    )


def test_a_go_program_with_its_own_stubs_signs():
    shutil.copytree(TESTS.parent / "go_own_stubs", "examples/go")
    shutil.copytree(ROOT / "proto", "proto")
    in_turn("go", "generate", cwd="examples/go")
    signature = in_turn("go", "run", ".", serve().address, "k", cwd="examples/go").out
    verifier(FIRST)(bytes.fromhex(signature))


def test_protoc_may_put_go_stubs_in_another_package():
    generator = in_turn("go", "tool", "-n", "protoc-gen-go", cwd=TESTS).out.strip()
    proto = "rnsign/v1/signer.proto"
    flags = (f"--plugin=protoc-gen-go={generator}", f"--go_opt=M{proto}=sign/gen;mine")
    run("protoc", *flags, "--go_out=.", f"-I{ROOT}/proto", proto)
    assert "\npackage mine\n" in Path("sign/gen/signer.pb.go").read_text()


def java_names(proto, folder):
    """Each file, package and public type. The indentation shows what a type is nested in."""
    put(f"{folder}/rnsign/v1/signer.proto", proto)
    run("protoc", "--java_out=.", "rnsign/v1/signer.proto", cwd=folder)
    declaration = r"^package .*|^ *public (?:static |final )*(?:class|interface|enum) \w+"
    return {
        (str(file.relative_to(folder)), name)
        for file in Path(folder).rglob("*.java")
        for name in re.findall(declaration, file.read_text(), re.MULTILINE)
    }


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.parts[-3])
def test_java_keeps_its_package_and_classes(released):
    old = java_names(released, "old")
    new = java_names(ROOT / "proto/rnsign/v1/signer.proto", "new")
    file = "rnsign/v1/SignerOuterClass.java"
    assert {(file, "package rnsign.v1;"), (file, "  public static final class SignRequest")} <= old
    assert old <= new


def test_the_go_package_is_the_modules():
    """`buf breaking` does not watch this option: see proto/buf.yaml."""
    proto = (ROOT / "proto/rnsign/v1/signer.proto").read_text()
    assert 'option go_package = "rnsign.invalid/rnsign/rnsignv1";' in proto
