"""A JWK's own kid, alg, use and key_ops, judged by PyJWT against its owner's JWK Set."""

import base64
import json

import jwt
import pytest
import rnsign
from jwt.algorithms import RSAAlgorithm
from programs import put, run
from service import FIRST, SECOND, configure, one, pb, serve, stub

from pki import load_key

KEEP = "[keys.k]\nkeep_kid = true\n"


def jwk(file=FIRST, public=False, **labels):
    key = load_key(file)
    members = RSAAlgorithm.to_jwk(key.public_key() if public else key, as_dict=True)
    del members["key_ops"]
    return labels | members


def saved(file=FIRST, **labels):
    return json.dumps(jwk(file, **labels), ensure_ascii=False)


def token(*flags, status=0):
    return run("rnsign", "jwt", *flags, stdin=b'{"sub": "a"}', status=status)


def kid_of(done):
    return jwt.get_unverified_header(done.out.strip())["kid"]


def published(*flags):
    return json.loads(run("rnsign", "pubkey", "--jwks", *flags).out)["keys"]


def check_against(keys, text):
    key = jwt.PyJWKSet(keys)[jwt.get_unverified_header(text.strip())["kid"]]
    assert jwt.decode(text.strip(), key, ["RS256"]) == {"sub": "a"}


@pytest.fixture(scope="module")
def thumbprint():
    return published("--key", FIRST)[0]["kid"]


# The third and fourth look like the parser's stand-ins for the private numbers.
@pytest.mark.parametrize(
    "kid", ["2024", "https://example.com/keys/1", "#2", "0000000000000003", 'clé "☃"\\\n']
)
def test_a_kid_is_kept_exactly(kid):
    text, owners = saved(kid=kid), [jwk(public=True, kid=kid)]
    for contents in (
        text,
        json.dumps({"keys": [jwk(kid=kid)]}, indent=1).replace("/", "\\/"),
        text.replace(', "', ',\u00a0"').encode("utf-16"),
        base64.b64encode(text.encode()),
    ):
        done = token("--key", put("key", contents), "--keep-kid")
        check_against(owners, done.out)
        assert done.err == ""
    assert published("--key", "key", "--keep-kid")[0]["kid"] == kid


def test_the_thumbprint_stays_the_default_with_a_warning(thumbprint):
    key = "--key", put("key", saved(kid="mine"))
    done = token(*key)
    assert kid_of(done) == thumbprint and "'mine'" in done.err and "--keep-kid" in done.err
    assert published(*key)[0]["kid"] == thumbprint
    done = token(*key, "--no-keep-kid")
    assert (kid_of(done), done.err) == (thumbprint, "")


def test_any_key_can_be_given_a_kid():
    flags = "--key", FIRST, "--kid", 'é","alg":"none'
    done = token(*flags)
    assert kid_of(done) == flags[-1]
    check_against(published(*flags), done.out)


def test_a_kid_that_cannot_be_had_is_an_error():
    for contents in (FIRST, saved(), saved(kid=7), saved(kid="é").encode("latin-1")):
        done = token("--key", put("key", contents), "--keep-kid", status=1)
        assert done.out == "" and "--keep-kid needs" in done.err
        assert token("--key", "key").out == token("--key", FIRST).out
    for flags in (["--kid", ""], ["--kid", "a\nb"], ["--kid", "a", "--keep-kid"]):
        assert "--kid" in token("--key", FIRST, *flags, status=2).err


def test_a_server_gives_the_kept_kid_everywhere(thumbprint):
    keys = {"k/1": saved(kid="é-1"), "k/2": saved(SECOND, kid="two"), "k/3": FIRST}
    daemon = serve(KEEP + "active_version = 1", keys=keys)
    remote = "--server", daemon.address, "--key", "k"
    owners = [jwk(public=True, kid="é-1"), jwk(SECOND, public=True, kid="two")]
    assert [each["kid"] for each in published(*remote)] == ["é-1", "two", thumbprint]
    for version in (1, 2):
        check_against(owners, token(*remote, "--key-version", version).out)
    assert kid_of(token(*remote, "--key-version", 3)) == thumbprint
    reply = stub(daemon).GetPublicKey(pb.GetPublicKeyRequest(key="k"))
    assert (json.loads(reply.jwk)["kid"], reply.key_fingerprint) == ("é-1", thumbprint)
    with rnsign.Client(daemon.address) as client:
        key = client.private_key("k")
        check_against(owners, jwt.encode({"sub": "a"}, key, "RS256", headers={"kid": key.kid}))
        assert client.public_key("k").fingerprint == thumbprint
        assert len(list(client.sign_many("k", [b"a", b"b"]))) == 2
    assert kid_of(token(*remote, "--kid", "other")) == "other"
    assert "another version" in token(*remote, "--kid", "two", status=1).err
    assert "kid" not in daemon.log


def test_a_reload_follows_the_setting_and_the_file(thumbprint):
    daemon = serve(keys={"k": saved(kid="one")})
    remote = "--server", daemon.address, "--key", "k"
    assert kid_of(token(*remote)) == thumbprint and "keep_kid" in daemon.log
    for kid in ("one", "renamed"):
        configure(KEEP, {"k": saved(kid=kid)})
        log = daemon.reload()
        assert f"now has the \"kid\" '{kid}'" in log and "another key" not in log
        assert kid_of(token(*remote)) == kid
    configure("keys.k.keep_kid = false", {})
    assert "keep_kid" not in daemon.reload() and kid_of(token(*remote)) == thumbprint
    configure(KEEP, {"k": FIRST})
    assert "no version is a JWK" in daemon.reload()


def test_one_kid_stands_for_one_key():
    daemon = serve(KEEP, keys={"k/1": saved(kid="a"), "k/2": saved(kid="a")})
    remote = "--server", daemon.address, "--key", "k"
    before = published(*remote)
    assert [each["kid"] for each in before] == ["a"]
    put("keys/k/3.jwk", saved(SECOND, kid="a"))
    assert "version 3 are different keys with the same \"kid\" 'a'" in daemon.reload()
    assert published(*remote) == before
    run("rnsignd", "--config", "rnsignd.toml", "--check-config", status=1)
    run("rnsignd", "--config", configure("", {}), "--check-config")


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        ({"alg": "RS256", "use": "sig", "key_ops": ["sign"]}, None),
        ({"alg": None, "use": None, "key_ops": None}, None),
        ({"alg": "PS256"}, "\"alg\" 'PS256', which forbids RS256"),
        ({"alg": "RSA-OAEP-256"}, "\"alg\" 'RSA-OAEP-256'"),
        ({"use": "enc"}, "\"use\" 'enc'"),
        ({"use": "a\nline of its own"}, "\"use\" 'a\\nline of its own'"),
        ({"key_ops": ["decrypt", "unwrapKey"]}, "\"key_ops\" 'decrypt, unwrapKey'"),
        ({"key_ops": []}, '"key_ops"'),
    ],
)
def test_commands_warn_once_of_what_the_jwk_forbids(labels, warning):
    key = "--key", put("key", saved(**labels))
    put("file", "hello")
    for command in (["jwt"], ["sign", "file"], ["verify", "file"], ["pubkey", "--jwks"]):
        done = run("rnsign", *command, *key, "--alg", "RS256", stdin=b"{}\n" * 100)
        assert [warning in line for line in done.err.splitlines()] == [True] * bool(warning)


def test_a_jwk_that_only_verifies_does_not_sign_in_silence():
    key = "--key", put("key", saved(key_ops=["verify"]))
    assert "forbids signing" in run("rnsign", "sign", *key, put("file", "hello")).err
    assert run("rnsign", "verify", *key, "file").err == ""


def test_the_server_warns_at_load_and_at_the_first_forbidden_call():
    keys = {"k": saved(alg="RS256"), "listed": saved(alg="RS256"), "enc": saved(use="enc")}
    daemon = serve('keys.listed.algorithms = ["RS256", "PS512"]', keys=keys)
    daemon.expect("'listed' version 1: .* forbids PS512")
    daemon.expect("'enc' version 1: .* forbids signing")
    client = stub(daemon)
    for algorithm in ("RS256", "PS256", "PS256", "RS384"):
        client.Sign(one("k", algorithm))
    daemon.expect("'k' version 1 is asked to sign.* forbids RS384")
    assert daemon.log.count("'k' version 1 is asked") == 2 and "forbids PS256" in daemon.log
