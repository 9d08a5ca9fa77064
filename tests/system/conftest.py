"""Every test runs the built programs, found on the PATH, in a folder of its own."""

import contextlib
import hashlib
import os
import re
import sys
import tempfile

import pytest
from programs import BUILD, ROOT, run, stop_all


def install_clients():
    """Installs the Python package with pip, and beside it stubs that protoc makes."""
    proto = ROOT / "proto/rnsign/v1/signer.proto"
    sources = [proto, *sorted((ROOT / "client/python").rglob("*.py"))]
    stamp = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    folder = BUILD / f"python-{stamp}"
    if not folder.exists():
        draft = tempfile.mkdtemp(dir=BUILD)
        offline = ("--no-build-isolation", "--no-deps", "--no-index")
        run("pip", "install", *offline, "--target", draft, ROOT / "client/python")
        outputs = (f"--python_out={draft}", f"--grpc_python_out={draft}")
        run(sys.executable, "-m", "grpc_tools.protoc", f"-I{proto.parent}", *outputs, proto)
        with contextlib.suppress(OSError):  # Another suite may have been first.
            os.rename(draft, folder)
    sys.path.insert(0, str(folder))
    os.environ["PYTHONPATH"] = str(folder)


for setting in ("SERVER", "TLS", "TLS_CA", "TLS_CERT", "TLS_KEY", "TLS_SERVER_NAME"):
    os.environ.pop(f"RNSIGN_{setting}", None)
os.environ.update(no_grpc_proxy="localhost,127.0.0.1", GRPC_ENABLE_FORK_SUPPORT="0")
install_clients()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    stop_all()
    for path in sorted([*tmp_path.glob("rnsignd-*.log"), *tmp_path.glob("agent-*.log")]):
        log = path.read_text(errors="replace")
        print(f"{path.name} ends:\n{log[-4000:]}")  # Shown if the test fails.
        # No call fails if the server dies after its last reply.
        assert not re.findall("(?:: runtime error: |ERROR: AddressSanitizer).*", log)
