"""Runs programs as a user would."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"

VECTORS = ROOT.parent / "shared/vectors"
BUILD = Path(os.environ["RNSIGN_BUILD"])

SANITIZED = "-fsanitize=" in (BUILD / "CMakeCache.txt").read_text()
HAS_ADX = " adx " in Path("/proc/cpuinfo").read_text()

# UBSan checks an object's type through a new pipe, and ends the process if it gets none.
takes_every_descriptor = pytest.mark.skipif(SANITIZED, reason="UBSan needs two free descriptors")

_started = []


def run(*command, status=0, stdin=b"", **options):
    """Runs a command to its end. Its output is text in `.out` and `.err`."""
    command = [str(word) for word in command]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=300, **options)
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    assert status is None or done.returncode == status, (
        command,
        done.out[-2000:],
        done.err[-4000:],
    )
    return done


def start(*command, **options):
    """Starts a command that is killed, at the latest, when the test ends."""
    options.setdefault("stdin", subprocess.DEVNULL)
    _started.append(subprocess.Popen([str(word) for word in command], **options))
    return _started[-1]


def stop_all():
    while _started:
        process = _started.pop()
        process.kill()
        process.wait()


def until(condition, seconds=60, pause=0.01):
    """Waits for `condition()` to give something true, and returns that."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it did not happen in time"
        time.sleep(pause)
    return value


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=30) as reply:
        return reply.read().decode()


def put(path, contents):
    """Writes a file that only its owner can read, all at once. `contents` may be a file to copy."""
    path, draft = Path(path), Path(".draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, Path):
        shutil.copyfile(contents, draft)
    else:
        draft.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    draft.chmod(0o600)
    return draft.replace(path)


def configure(project, *flags):
    """Configures a CMake project in build/, with the compilers and libraries that built rnsign."""
    text = (BUILD / "CMakeCache.txt").read_text()
    cache = dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))
    inherited = ("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS")
    settings = [f"-D{name}={cache[name]}" for name in inherited]
    prefixes = f"-DCMAKE_PREFIX_PATH={Path.cwd()}/installed;{cache.get('CMAKE_PREFIX_PATH', '')}"
    run("cmake", "-S", project, "-B", "build", "-G", "Ninja", prefixes, *settings, *flags)


def build_against_the_package(project):
    """Installs the C++ package here, and builds a CMake project against it in build/."""
    run("cmake", "--install", BUILD, "--component", "development", "--prefix", "installed")
    configure(project)
    run("cmake", "--build", "build")


class Daemon:
    """An rnsignd on a free loopback port."""

    patience = 60  # Seconds to wait for a line of its log.

    def __init__(self, *flags, listen="127.0.0.1:0", program="rnsignd", **options):
        # Timing every engine at each start would take most of a sanitized run.
        if SANITIZED and program == "rnsignd" and "--engine" not in flags and HAS_ADX:
            flags = (*flags, "--engine", "cpu-mulx")
        self._log = Path(f"rnsignd-{len(_started)}.log").resolve()
        with self._log.open("wb") as log:
            self.process = start(program, "--listen", listen, *flags, stderr=log, **options)
        self.address = self.expect(r'listening on ([^\s"]+)')[1]

    @property
    def log(self):
        return self._log.read_text()

    @property
    def jwks_address(self):
        return self.expect("JWK Sets at http://([^/]+)")[1]

    def expect(self, pattern, after=0):
        def look():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.log[after:])
            assert found or not ended, self.log
            return found

        return until(look, self.patience)

    def reload(self):
        """Sends SIGHUP, and returns what is logged until the reload has ended."""
        before = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        self.expect(r'reloaded("|\n)|reload failed.*\n', before)
        return self.log[before:]

    def memory(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10

    def metrics(self):
        url = self.expect(r'metrics at ([^\s"]+)')[1]
        return fetch(url)

    def metric(self, name, **labels):
        """The sum of the series that have those labels."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.metrics(), re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for have, value in series if all(pair in have for pair in wanted))

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
