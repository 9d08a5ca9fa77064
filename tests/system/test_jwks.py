"""The JWK Sets that rnsignd serves over HTTP."""

import contextlib
import http.client
import json
import socket

import jwt
import pytest
import signer_pb2 as pb
from folders import rotate
from programs import put, run
from service import FIRST, SECOND, THIRD, configure, serve, stub

PUBLISHED = 'jwks_listen = "127.0.0.1:0"\n[keys.k]\npublish = true\n'
PATH = "/keys/k/jwks.json"


def get(daemon, path=PATH, method="GET", **headers):
    connection = http.client.HTTPConnection(daemon.jwks_address, timeout=30)
    connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    reply = connection.getresponse()
    return reply.status, dict(reply.getheaders()), reply.read()


def test_pyjwt_verifies_with_the_published_set():
    daemon = serve(PUBLISHED)
    status, headers, body = get(daemon)
    assert (status, headers["Content-Type"]) == (200, "application/json")
    assert headers["Cache-Control"] == "public, max-age=300"
    assert body.decode().strip() == stub(daemon).GetPublicKey(pb.GetPublicKeyRequest(key="k")).jwks
    token = run(
        "rnsign", "jwt", "--server", daemon.address, "--key", "k", stdin=b'{"a": 1}'
    ).out.strip()
    key = jwt.PyJWKClient(f"http://{daemon.jwks_address}{PATH}").get_signing_key_from_jwt(token)
    assert jwt.decode(token, key) == {"a": 1}


def test_the_etag_follows_the_set_and_is_the_same_on_replicas():
    daemon, other = serve(PUBLISHED + "jwks_max_age_seconds = 60"), serve(PUBLISHED)
    tag = get(daemon)[1]["ETag"]
    assert get(other, method="HEAD")[1]["ETag"] == tag
    for held in (tag, f"W/{tag}", f'"other", {tag}', "*"):
        status, headers, body = get(daemon, If_None_Match=held)
        assert (status, body, headers["ETag"]) == (304, b"", tag)
        assert headers["Cache-Control"] == "public, max-age=60"
    rotate()
    daemon.reload()
    status, headers, body = get(daemon, If_None_Match=tag)
    assert (status, len(json.loads(body)["keys"])) == (200, 2) and headers["ETag"] != tag


def test_every_other_name_gets_the_same_404():
    daemon = serve(
        PUBLISHED + "[keys.off]\npublish = false", keys={"k": FIRST, "secret": SECOND, "off": THIRD}
    )
    paths = [
        f"/keys/{name}/jwks.json"
        for name in ("secret", "off", "none", "", "K", "k%00", "%zz", "k/1", "../k")
    ]
    paths += ["/", "/metrics", "/keys", "/keys/k", "/keys/k%2Fjwks.json", f"{PATH}/"]
    first, *others = (get(daemon, path, If_None_Match="*") for path in paths)
    assert first[0] == 404 and first[1]["Cache-Control"] == "no-store"
    assert others == [first] * len(others)
    assert get(daemon, method="POST")[0] == 405
    assert get(daemon, f"{PATH}?fresh=%")[0] == 200


def test_a_name_is_percent_encoded_and_publishing_is_reloaded():
    text = 'jwks_listen = "127.0.0.1:0"\n[keys."é a+b"]\npublish = '
    daemon = serve(text + "false", keys={"é a+b": FIRST})
    assert "jwks_listen serves nothing" in daemon.log
    path = "/keys/%C3%A9%20a+b/jwks.json"
    assert get(daemon, path)[0] == 404
    configure(text + "true", keys={})
    daemon.reload()
    assert get(daemon, path)[0] == 200


def test_a_version_that_signs_as_it_arrives_is_warned_of():
    daemon = serve(PUBLISHED)
    put("keys/k/2.pem", SECOND)
    assert "version 2 signs as soon as it is published" in daemon.reload()


def test_a_crowd_is_served_beside_stalled_requests():
    daemon = serve(PUBLISHED)
    with contextlib.ExitStack() as stack:
        stalled, crowd = (
            [
                stack.enter_context(socket.create_connection(daemon.jwks_address.split(":"), 30))
                for _ in range(300)
            ]
            for _ in range(2)
        )
        for each in stalled:
            each.sendall(b"GET /ke")
        for each in crowd:
            each.sendall(f"GET {PATH} HTTP/1.1\r\n\r\n".encode())
        assert {each.recv(12) for each in crowd} == {b"HTTP/1.1 200"}
        assert stalled[0].recv(1) == b""


@pytest.mark.parametrize(("address", "cause"), [("unix:jwks", "need HOST:PORT"), ("8080", "8080")])
def test_a_wrong_address_is_refused(address, cause):
    flags = ("--config", configure(), "--jwks-listen", address, "--check-config")
    assert cause in run("rnsignd", *flags, status=1).err
