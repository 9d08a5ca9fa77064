"""nginx finishes handshakes with a key in rnsign, by the manual's recipe. Python's ssl verifies."""

import contextlib
import grp
import os
import pwd
import re
import signal
import socket
import ssl
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from agent import MODULE, Agent
from programs import ROOT, free_address, put, run, until
from recipes import add_version, block, edited, need, need_engine, need_provider, serve_token
from service import LARGE

NOBODY = pwd.getpwnam("nobody")
# Under root the workers are another user, whom only the socket's group lets in.
GROUP = grp.getgrgid(NOBODY.pw_gid if os.getuid() == 0 else os.getgid()).gr_name
TEMPORARY = ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
PREFERS_RSA_EXCHANGE = {"version": ssl.TLSVersion.TLSv1_2, "ciphers": "kRSA:ECDHE"}


class Nginx:
    """As a daemon, so that even its master is a fork of the process that loaded the key."""

    def __init__(self, program, changes):
        self.address = free_address()
        folders = "".join(f"{name}_temp_path temporary;" for name in TEMPORARY)
        files = "pid nginx.pid; error_log nginx.log notice;"
        here = {
            "www-data rnsign-users": f"nobody {GROUP}",
            "listen 443": f"return 200 $pid; listen {self.address}",
            "/etc/nginx/web.crt": "chain.crt",
            "http {": f"{files} http {{ access_log off; {folders}",
        }
        put("nginx.conf", edited(block("nginx", "nginx"), here | changes))
        self.command = (program, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "nginx.log")
        run(*self.command)
        self.expect("start worker process ", 2)
        self.group = self.master

    @property
    def master(self):
        return int(Path("nginx.pid").read_text())

    @property
    def log(self):
        return Path("nginx.log").read_text()

    def expect(self, words, count):
        until(lambda: self.log.count(words) >= count)

    def reload(self):
        """Returns when the old workers have ended."""
        before = self.log.count("exited with code 0")
        os.kill(self.master, signal.SIGHUP)
        self.expect("exited with code 0", before + 2)

    def visit(self, version=ssl.TLSVersion.TLSv1_3, ciphers="DEFAULT"):
        """Makes a full handshake, and gives the worker's process ID and the certificate."""
        context = ssl.create_default_context(cafile="root.crt")
        context.minimum_version = context.maximum_version = version
        context.set_ciphers(ciphers)
        host, port = self.address.split(":")
        with (
            socket.create_connection((host, port), timeout=30) as plain,
            context.wrap_socket(plain, server_hostname="web.example.com") as tls,
            tls.makefile("rb") as reply,
        ):
            shown = ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True)).encode()
            tls.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return int(reply.read().split(b"\r\n\r\n")[1]), shown

    def visit_both(self, certificate, **options):
        """Visits until two workers have shown that certificate, and gives their process IDs."""
        workers = set()

        def have_both():
            worker, shown = self.visit(**options)
            assert shown == certificate
            workers.add(worker)
            return len(workers) == 2

        until(have_both, pause=0)
        return workers

    @contextlib.contextmanager
    def visited_meanwhile(self):
        """No handshake may fail in this time. Gives the set of the certificates that were shown."""
        shown, done = set(), threading.Event()

        def visit():
            shown.add(self.visit()[1])
            return done.is_set()

        with ThreadPoolExecutor() as pool:
            visits = pool.submit(until, visit, pause=0.002)
            try:
                until(lambda: shown or visits.done())
                yield shown
            finally:
                done.set()
            visits.result()


def install(certificate):
    put("chain.crt", certificate + Path("issuers.crt").read_bytes())
    return certificate


def engine(monkeypatch):
    """Gives an nginx that can load a key in this way, and the changes that the recipe needs."""
    need("nginx")
    need_engine()
    monkeypatch.setenv("PKCS11_MODULE_PATH", str(MODULE))
    return "nginx", {}


def provider(monkeypatch):
    """Debian's nginx is too old for it, so this is the one in tests/tools.yml."""
    need_provider()
    program = ROOT / ".toolchain/tools/sbin/nginx"
    need(program)
    monkeypatch.setenv("OPENSSL_CONF", str(put("openssl.cnf", block("nginx", "ini")).absolute()))
    # `openssl version -m` would not say where a wrapper sends it for providers, but an error does.
    said = run("openssl", "list", "-providers", "-provider", "missing", status=None).err
    monkeypatch.setenv("OPENSSL_MODULES", re.search(r"filename\((.*?)/missing.so", said)[1])
    return program, {"ssl_engine pkcs11;": "", "engine:pkcs11:": "store:"}


in_both_ways = pytest.mark.parametrize("through", [engine, provider])


@pytest.fixture
def site(own_folder, monkeypatch):
    """A function that starts a server, an agent with the given flags, and nginx."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # Only their owner can enter pytest's folders.

        def stop(nginx):
            os.killpg(nginx.group, signal.SIGKILL)
            print(nginx.log)  # Shown if the test fails.

        def start_site(*flags, changes=None, through=engine):
            daemon, agent = serve_token(monkeypatch, "--group", GROUP, *flags, socket=folder / "s")
            stack.callback(lambda: print(agent.log))
            program, needed = through(monkeypatch)
            first = install(Path("web.crt").read_bytes())
            nginx = Nginx(program, needed | (changes or {}))
            stack.callback(stop, nginx)
            return daemon, agent, nginx, first

        yield start_site


def rotate(daemon):
    """Gives the new version's certificate, once the token offers it."""
    second = add_version("web", 2, LARGE)
    daemon.reload()
    read = ("--module", MODULE, "--read-object", "--type", "cert", "--label", "web")
    need("pkcs11-tool")
    wanted = ssl.PEM_cert_to_DER_cert(second.decode())
    until(lambda: run("pkcs11-tool", *read).stdout == wanted, pause=0.1)
    return second


@in_both_ways
def test_both_workers_sign_across_a_reload(site, through):
    daemon, _, nginx, first = site(through=through)
    before = nginx.visit_both(first)
    with nginx.visited_meanwhile():
        nginx.reload()
    assert not before & nginx.visit_both(first)

    signed = daemon.metric("rnsign_version_signatures_total", key="web")
    nginx.visit()
    assert daemon.metric("rnsign_version_signatures_total", key="web") == signed + 1
    nginx.visit_both(first, **PREFERS_RSA_EXCHANGE)


def test_a_live_upgrade_finds_the_key(site):
    unpacked = "env LD_LIBRARY_PATH; env OPENSSL_ENGINES;"  # As the judges' wrappers set them.
    _, _, nginx, first = site(changes={"events": f"{unpacked} events"})
    before, old_master = nginx.visit_both(first), nginx.master
    os.kill(old_master, signal.SIGUSR2)
    nginx.expect("start worker process ", 4)
    os.kill(old_master, signal.SIGQUIT)
    nginx.expect("exited with code 0", 2)
    assert not before & nginx.visit_both(first)


def test_rsa_key_exchange_is_refused(site):
    _, _, nginx, first = site(changes={"ssl_ciphers": "# ssl_ciphers"})
    with pytest.raises(ssl.SSLError):
        nginx.visit(**PREFERS_RSA_EXCHANGE)
    nginx.expect("decryption failed", 1)
    nginx.visit_both(first)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can run the workers as another user")
def test_workers_outside_the_group_cannot_sign(site, monkeypatch):
    monkeypatch.setenv("RNSIGN_AGENT_TIMEOUT_SECONDS", "1")
    _, _, nginx, _ = site(changes={f"nobody {GROUP}": "nobody daemon"})
    with pytest.raises(ssl.SSLError):
        nginx.visit()


@pytest.mark.parametrize("have_signed", [True, False], ids=["used", "fresh"])
@in_both_ways
def test_workers_outlive_the_agent(site, monkeypatch, have_signed, through):
    """The engine sets a worker's key up at its first handshake."""
    monkeypatch.setenv("RNSIGN_AGENT_TIMEOUT_SECONDS", "1")
    daemon, agent, nginx, first = site(through=through)
    if have_signed:
        nginx.visit_both(first)
    agent.stop()
    with pytest.raises(ssl.SSLError):
        nginx.visit()
    Agent("--server", daemon.address, "--group", GROUP, socket=agent.socket)
    nginx.visit_both(first)
    assert "exited" not in nginx.log


@in_both_ways
def test_a_reload_without_the_agent_does_no_lasting_harm(site, monkeypatch, through):
    monkeypatch.setenv("RNSIGN_AGENT_TIMEOUT_SECONDS", "1")
    daemon, agent, nginx, first = site(through=through)
    agent.stop()
    os.kill(nginx.master, signal.SIGHUP)
    nginx.expect("cannot load certificate key", 1)
    Agent("--server", daemon.address, "--group", GROUP, socket=agent.socket)
    before = nginx.visit_both(first)
    nginx.reload()
    assert not before & nginx.visit_both(first)


@in_both_ways
def test_a_rotation_never_pairs_a_new_signature_with_the_old_certificate(site, through):
    daemon, _, nginx, first = site(through=through)
    with nginx.visited_meanwhile() as shown:
        second = rotate(daemon)
        workers = nginx.visit_both(first)
        # Without the new certificate nginx refuses to reload, and its workers go on.
        os.kill(nginx.master, signal.SIGHUP)
        nginx.expect("key values mismatch", 1)
        assert nginx.visit_both(first) == workers
        assert "key values mismatch" in run(*nginx.command, "-t", status=1).err
        install(second)
        nginx.reload()
        assert not workers & nginx.visit_both(second)
    assert shown == {first, second}


@pytest.mark.parametrize("flags", [(), ("--all-versions",)], ids=["active", "all"])
@in_both_ways
def test_a_worker_that_starts_after_a_rotation_has_the_old_key(site, flags, through):
    daemon, _, nginx, first = site(*flags, through=through)
    workers = nginx.visit_both(first)
    rotate(daemon)
    os.kill(nginx.master, signal.SIGHUP)  # So that the master has seen the new version.
    nginx.expect("key values mismatch", 1)
    os.kill(min(workers), signal.SIGKILL)
    nginx.expect("start worker process ", 3)
    assert len(nginx.visit_both(first) - workers) == 1


def test_a_named_version_holds_until_the_configuration_changes(site):
    daemon, _, nginx, first = site("--all-versions", changes={"object=web": "object=web%2F1"})
    with nginx.visited_meanwhile() as shown:
        second = rotate(daemon)
        nginx.reload()
        nginx.visit_both(first)
        install(second)
        put("nginx.conf", edited(Path("nginx.conf").read_text(), {"web%2F1": "web%2F2"}))
        nginx.reload()
        nginx.visit_both(second)
    assert shown == {first, second}
