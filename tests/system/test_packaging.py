"""The ways in which other projects take rnsign in: pip, find_package and add_subdirectory."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from programs import BUILD, DATA, ROOT, build_against_the_package, configure, put, run
from service import FIRST, serve, verifier

SIGN = "import sys, rnsign; print(rnsign.Client(sys.argv[1]).sign('k', b'hello').hex())"
OFFLINE = ("--no-build-isolation", "--no-deps", "--no-index")
PROJECT = "cmake_minimum_required(VERSION 3.25)\nproject(parent LANGUAGES C CXX)\n"


@pytest.fixture
def package():
    for folder in ("client/python", "proto"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("*.binpb", "dist"))
    shutil.copy(ROOT / ".gitignore", ".")
    return Path("client/python")


def sign_with_what_is_in(folder):
    program = f"import site; site.addsitedir({folder!r}); {SIGN}"
    verifier(FIRST)(bytes.fromhex(run(sys.executable, "-Ic", program, serve().address).out))


def test_pip_installs_in_place(package):
    run("pip", "install", *OFFLINE, "--target", "site", "--editable", package)
    assert not Path("site/rnsign").exists()
    sign_with_what_is_in("site")


def test_a_wheel_is_built_from_the_source_distribution(package):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", package)
    (wheel,) = Path("dist").glob("*.whl")
    run("pip", "install", *OFFLINE, "--target", "site", wheel)
    sign_with_what_is_in("site")


def library_path(program):
    return re.search(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", program).out)[1].split(":")


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The bin/ of the folder that the release archive is made of."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--component", "programs", "--prefix", folder)
    return folder / "bin"


def test_every_shipped_library_has_its_notice(programs):
    environment = ROOT / ".toolchain/env"
    records = [json.loads(file.read_text()) for file in environment.glob("conda-meta/*.json")]
    if not records or not all(Path(each["link"]["source"]).exists() for each in records):
        pytest.skip("the licences are in the package cache of ./dev's toolchain")
    run(sys.executable, ROOT / "scripts/notices.py", environment, programs.parent)
    notices = (programs.parent / "licenses/README.txt").read_text()
    assert "libsqlite" in notices and "libcsv" in notices
    assert not list(programs.parent.glob("lib/libicu*"))


def test_programs_take_libraries_from_no_folder_that_a_stranger_might_own(programs):
    for program in ("rnsign", "rnsignd", "rnsign-bench"):
        assert "" not in library_path(BUILD / "bin" / program)  # That is the current folder.
        assert library_path(programs / program) == ["$ORIGIN/../lib"]
    assert "BEGIN PUBLIC KEY" in run(programs / "rnsign", "pubkey", "--key", FIRST).out


def test_the_pkcs11_module_is_installed_with_no_library_path(programs):
    dynamic = run("readelf", "-d", programs.parent / "lib/librnsign-pkcs11.so").out
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6"]
    assert not re.search(r"R(UN)?PATH", dynamic)


def test_the_archive_opens_a_pbes1_key_with_no_module(programs):
    if ".toolchain" not in run("openssl", "version", "-d").out:
        pytest.skip("archives carry the toolchain's OpenSSL, and this is the system's")
    key = "--key", DATA / "keys/encrypted-pbes1-md5-des.pem"
    passphrase = "--passphrase-file", put("passphrase", "example-passphrase")
    opened = run(programs / "rnsign", "pubkey", *key, *passphrase, env={})
    assert opened.out == run("openssl", "pkey", "-in", FIRST, "-pubout").out


def test_the_remote_client_needs_no_engines_gmp_or_cuda():
    put("project/sign.cc", ROOT / "examples/cpp/sign.cc")
    put(
        "project/CMakeLists.txt",
        f"""{PROJECT}
        set(CMAKE_DISABLE_FIND_PACKAGE_GMP ON)
        set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)
        find_package(rnsign REQUIRED COMPONENTS remote)
        add_executable(sign sign.cc)
        target_link_libraries(sign PRIVATE rnsign::remote)""",
    )
    build_against_the_package("project")
    linked = " ".join(re.findall(r"LINK_LIBRARIES = .*", Path("build/build.ninja").read_text()))
    assert "librnsign_remote.a" in linked
    assert not re.search(r"libgmp|libcuda|librnsign_(core|cpu|cuda|signer)", linked)
    verifier(FIRST)(bytes.fromhex(run("build/sign", serve().address, "k").out))


def test_add_subdirectory_leaves_its_parent_alone():
    put("project/sign.cc", ROOT / "examples/cpp/sign.cc")
    put(
        "project/CMakeLists.txt",
        f"""{PROJECT}
        add_subdirectory("{ROOT}" rnsign)
        add_executable(sign sign.cc)
        target_link_libraries(sign PRIVATE rnsign::client rnsign::signer rnsign::remote)""",
    )
    configure("project", "-DRNSIGN_CUDA=OFF", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert "\nCMAKE_BUILD_TYPE:STRING=\n" in Path("build/CMakeCache.txt").read_text()
    entries = json.loads(Path("build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).name: entry["command"] for entry in entries}
    assert "-O3" not in commands["sign.cc"]  # In a unity build it would not be listed.
    assert "-O3" in commands["mulx.cc"]
    # The linker could pick an unoptimised file's inline functions for the whole program.
    assert [entry["file"] for entry in entries if "-O0" in entry["command"]] == []
