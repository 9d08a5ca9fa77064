"""The manifest under a real API server, and rnsignd under the kubelet's way of changing files."""

import base64
import contextlib
import copy
import json
import os
import resource
import secrets
import ssl
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from folders import retire, rotate
from pod import CONTAINER, OBJECTS, TEMPLATE, mount_volumes
from programs import ROOT, Daemon, free_address, put, start, until
from service import (
    FIRST,
    THIRD,
    Authority,
    Code,
    batch,
    health,
    one,
    pb,
    refusal,
    stub,
    verify_numbers,
)

PROGRAMS = ROOT / ".toolchain/kubernetes/bin"
NAMESPACE = "signing"


class ApiServer:
    """kube-apiserver and etcd on loopback. There is no node, so nothing that it accepts runs."""

    def __init__(self):
        Authority().issue("server")
        self._token, self._address = secrets.token_hex(), free_address()
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile="ca.crt")),
        )
        store = f"http://{free_address()}"
        self._start(
            "etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            "--listen-peer-urls=http://127.0.0.1:0",
        )
        self._start(
            "kube-apiserver",
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._address.split(':')[1]}",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            f"--token-auth-file={put('tokens', f'{self._token},admin,1,system:masters')}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            f"--service-account-key-file={FIRST}",
            f"--service-account-signing-key-file={FIRST}",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        until(self._is_ready, seconds=240, pause=0.2)

    def _start(self, program, *flags):
        with open(f"{program}.log", "wb") as log:
            self._last = start(PROGRAMS / program, *flags, stdout=log, stderr=log)

    def _is_ready(self):
        assert self._last.poll() is None, Path("kube-apiserver.log").read_text()[-4000:]
        with contextlib.suppress(OSError):
            return self._call("GET", "/readyz").status == 200

    def _call(self, method, path, body=None):
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/apply-patch+yaml",
        }
        request = urllib.request.Request(
            f"https://{self._address}{path}", body, headers, method=method
        )
        try:
            return self._opener.open(request, timeout=60)
        except urllib.error.HTTPError as refused:
            return refused

    def apply(self, item):
        """As `kubectl apply --server-side`. Gives the status, the warnings and the reply."""
        version, kind = item["apiVersion"], item["kind"]
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        scope = "" if kind == "Namespace" else f"/namespaces/{NAMESPACE}"
        path = f"{group}{scope}/{kind.lower()}s/{item['metadata']['name']}"
        query = "?fieldManager=test&fieldValidation=Strict"
        with self._call("PATCH", path + query, json.dumps(item).encode()) as reply:
            return reply.status, reply.headers.get_all("Warning", []), json.load(reply)

    def create(self, item):
        status, warnings, stored = self.apply(item)
        assert (status, warnings) == (201, []), stored
        return stored


def core(kind, name, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


@pytest.mark.skipif(
    not (PROGRAMS / "kube-apiserver").exists(),
    reason="tests/kubernetes.yml is not installed; ./dev test installs it",
)
def test_an_api_server_admits_the_manifest_and_its_pod_at_the_restricted_level():
    api = ApiServer()
    levels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    api.create(core("Namespace", NAMESPACE, levels))
    api.create(core("ServiceAccount", "default"))  # A controller's job, in a whole cluster.
    version = base64.b64encode(FIRST.read_bytes()).decode()
    api.create(core("Secret", "rnsign-key-tokens", data={"1.pem": version, "2.pem": version}))
    stored = {kind: api.create(each) for kind, each in OBJECTS.items()}
    assert stored["Deployment"]["spec"]["minReadySeconds"] > 30

    # The level is enforced on pods alone, so a Deployment is accepted whatever its template says.
    template = stored["Deployment"]["spec"]["template"]
    api.create(core("Pod", "replica", template["metadata"]["labels"], spec=template["spec"]))
    control = copy.deepcopy(TEMPLATE["spec"])
    control["containers"][0]["securityContext"]["capabilities"]["add"] = ["IPC_LOCK"]
    status, _, reply = api.apply(core("Pod", "control", spec=control))
    assert status == 403 and 'violates PodSecurity "restricted' in reply["message"]


class Replica:
    """The manifest's container, with its files under this folder and its ports on loopback."""

    def __init__(self):
        self.volumes = mount_volumes(os.getcwd())
        Authority().issue("server").issue("billing", "spiffe://example.org/billing")
        self.put_tls()
        self.put_versions({1: FIRST})
        self.put_config()
        flags = [os.getcwd() + each if each[0] == "/" else each for each in CONTAINER["args"]]
        flags[flags.index("--reload-seconds") + 1] = 1
        # Some container runtimes set this soft limit, and a pod has no field to raise it.
        script = put("container", '#!/bin/sh\nulimit -Sn 1024 && exec rnsignd "$@"')
        script.chmod(0o700)
        loopback = "--health-listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"
        self.daemon = Daemon(*flags, *loopback, program=script.resolve())

    def put_tls(self):
        files = {"tls.crt": "server.crt", "tls.key": "server.key", "ca.crt": "ca.crt"}
        self.volumes["rnsign-tls"].write({name: Path(f).read_bytes() for name, f in files.items()})

    def put_versions(self, versions, **options):
        files = {f"{number}.pem": file.read_bytes() for number, file in versions.items()}
        self.volumes["rnsign-key-tokens"].write(files, **options)

    def put_folder(self, folder):
        files = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        self.volumes["rnsign-key-tokens"].write(files)

    def put_config(self, policy=""):
        ((name, text),) = OBJECTS["ConfigMap"]["data"].items()
        assert "[keys.tokens]\n" in text
        text = text.replace("[keys.tokens]\n", f"[keys.tokens]\n{policy}\n")
        self.volumes["rnsign"].write({name: text.encode()})


@contextlib.contextmanager
def steady_calls(client, files):
    """Gives the growing list of the versions that signed. No call may fail, and none is retried."""
    stop, signed_by = threading.Event(), []

    def call():
        while not stop.wait(0.01):
            reply = client.SignBatch(batch(2, "tokens"), timeout=60)
            verify_numbers(files[reply.key_version], reply.signatures, 2)
            signed_by.append(reply.key_version)

    with ThreadPoolExecutor() as pool:
        caller = pool.submit(call)
        try:
            yield signed_by
        finally:
            stop.set()
            caller.result()


def test_a_key_is_rotated_with_no_signal_and_no_failed_call():
    replica = Replica()
    daemon = replica.daemon
    client = stub(daemon, "billing", **{"grpc.enable_retries": 0})

    def published():
        key_set = client.GetPublicKey(pb.GetPublicKeyRequest(key="tokens")).jwks
        return len(json.loads(key_set)["keys"])

    def stall():
        """The server looks while a file leads nowhere, and must look again when it has gone."""
        daemon.expect(r"reload failed.*/[12]\.(pem|dates)")

    put("keys/tokens/1.pem", FIRST)
    with steady_calls(client, {1: FIRST, 2: "keys/tokens/2.pem"}) as signed_by:
        until(lambda: signed_by)
        rotate("--activate-in", "3s", name="tokens")
        replica.put_folder("keys/tokens")
        until(lambda: published() == 2)
        until(lambda: 2 in signed_by)
        retire(1, name="tokens")
        replica.put_folder("keys/tokens")
        daemon.expect("version 1 is retired")
        replica.put_versions({2: Path("keys/tokens/2.pem")}, midway=stall)
        until(lambda: published() == 1)
        count = len(signed_by)
        until(lambda: len(signed_by) > count)
    assert signed_by == sorted(signed_by)
    assert refusal(client.Sign, one("tokens", key_version=1)).code() == Code.NOT_FOUND
    until(lambda: daemon.metric("rnsign_last_reload_successful") == 1)
    assert health(daemon.expect(r'health at ([^\s"]+)')[1]) == "SERVING"


def test_a_version_that_is_named_before_its_file_arrives_signs_when_it_does():
    """The kubelet updates the ConfigMap and the Secret in either order."""
    replica = Replica()
    client = stub(replica.daemon, "billing", **{"grpc.enable_retries": 0})
    with steady_calls(client, {1: FIRST, 2: THIRD}) as signed_by:
        replica.put_config("active_version = 2")
        replica.daemon.expect("reload failed")
        until(lambda: signed_by)
        assert set(signed_by) == {1}
        replica.put_versions({1: FIRST, 2: THIRD})
        until(lambda: 2 in signed_by)


def test_the_container_may_open_as_many_files_as_its_runtime_allows():
    allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    assert resource.prlimit(Replica().daemon.process.pid, resource.RLIMIT_NOFILE)[0] == allowed
