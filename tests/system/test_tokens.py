"""JSON Web Tokens and Keys, judged by PyJWT."""

import base64
import hashlib
import json
import re

import jwt
import pytest
from programs import VECTORS, put, run
from service import FIRST, SECOND, json_lines, serve

from pki import load_key


def tokens(text, *flags, status=0):
    return run("rnsign", "jwt", *(flags or ("--key", FIRST)), stdin=text, status=status)


def jwks(*flags):
    return json.loads(run("rnsign", "pubkey", "--jwks", *flags).out)


@pytest.mark.parametrize("algorithm", ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"])
def test_pyjwt_accepts_every_algorithm(algorithm):
    claims = [{"sub": f"é☃{n}", "n": 2**70 + n, "nested": {"n": [1.5, None]}} for n in range(200)]
    text = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in claims).encode()
    keys = jwt.PyJWKSet.from_dict(jwks("--key", FIRST, "--alg", algorithm))
    made = tokens(text, "--key", FIRST, "--alg", algorithm).out.split()
    assert [
        jwt.decode(token, keys[jwt.get_unverified_header(token)["kid"]], [algorithm])
        for token in made
    ] == claims


def test_the_kid_is_the_thumbprint():
    [jwk] = jwks("--key", FIRST)["keys"]
    canonical = json.dumps({name: jwk[name] for name in ("e", "kty", "n")}, separators=(",", ":"))
    assert jwk["kid"] == base64.urlsafe_b64encode(
        hashlib.sha256(canonical.encode()).digest()
    ).decode().rstrip("=")
    assert jwt.PyJWK(jwk).key == load_key(FIRST).public_key() and not jwk.keys() & {"d", "p", "q"}


def test_verifiers_survive_a_rotation():
    daemon = serve(keys={"k/1": FIRST})
    remote = ("--server", daemon.address, "--key", "k")
    old = tokens(b'{"v": 1}', *remote).out.strip()
    put("keys/k/2.pem", SECOND)
    daemon.reload()
    new, keys = tokens(b'{"v": 2}', *remote).out.strip(), jwt.PyJWKSet.from_dict(jwks(*remote))
    assert (
        jwt.get_unverified_header(new)["kid"]
        == keys.keys[0].key_id
        != jwt.get_unverified_header(old)["kid"]
    )
    for version, token in enumerate([old, new], 1):
        assert jwt.decode(token, keys[jwt.get_unverified_header(token)["kid"]], ["RS256"]) == {
            "v": version
        }


def test_a_bad_line_fails_alone_and_keeps_its_place():
    bad = {
        b"[1]": "must be a JSON object",
        b'{"a": 1': "not valid JSON",
        b'{"a": "\xff"}': "not valid JSON",
        b'{"a": 1}\0x': "not valid JSON",
        b'{"a": 1, "b": {}, "\\u0061": 2}': "the claim 'a' comes twice",
        b'{"a": ' + b"[" * 100_000: "64 levels",
        b'{"a": "' + b"x" * (50 << 20) + b'"}': "1 MiB",
    }
    done = tokens(b"\n".join([b"{}", b" ", *bad, b'{"a": {"a": 1}, "b": {"a": 2}}']), status=1)
    assert [bool(line) for line in done.out.splitlines()] == [
        True,
        False,
        *[False] * len(bad),
        True,
    ]
    for number, (cause, line) in enumerate(
        zip(bad.values(), done.err.splitlines(), strict=False), 3
    ):
        assert f"line {number}:" in line and cause in line


def test_an_access_token_has_its_type_and_a_warning_for_missing_claims():
    claims = {"iss": "i", "sub": "s", "aud": "a", "client_id": "c", "iat": 1, "exp": 2**32}
    flags = "--key", FIRST, "--typ", "at+jwt"
    done = tokens(json.dumps(claims | {"jti": "1"}).encode(), *flags)
    read = jwt.decode_complete(
        done.out.strip(), load_key(FIRST).public_key(), ["RS256"], audience="a"
    )
    assert (read["header"]["typ"], read["payload"]["jti"], done.err) == ("at+jwt", "1", "")
    assert "line 1: the claims lack 'jti'," in tokens(json.dumps(claims).encode(), *flags).err


def test_the_type_is_jwt_by_default_and_any_other_stays_text():
    [jwk] = jwks("--key", FIRST)["keys"]
    header = jwt.utils.base64url_decode(tokens(b"{}").out.split(".")[0]).decode()
    assert header == f'{{"alg":"RS256","kid":"{jwk["kid"]}","typ":"JWT"}}'
    odd = 'é","alg":"none'
    made = tokens(b"{}", "--key", FIRST, "--typ", odd).out.strip()
    assert jwt.get_unverified_header(made) == {"alg": "RS256", "kid": jwk["kid"], "typ": odd}
    assert "it is empty" in tokens(b"{}", "--key", FIRST, "--typ", "", status=2).err


def test_a_time_that_is_not_a_number_is_signed_with_a_warning():
    lines = [
        '{"exp": 1, "nbf": -1.5, "iat": 1e9, "inner": {"exp": "x"}, "expires": "x"}',
        "",
        '{"exp": "1790000000", "n": 1}',
        '{"n": 1, "nbf": null}',
        '{"\\u0069at": [1], "exp": {"iat": 1}}',
        '{"nbf": true}',
    ]
    done = tokens("\n".join(lines).encode())
    assert len(done.out.split()) == 5
    warned = re.findall(r"line (\d): the claim '(\w+)' is not a number", done.err)
    assert warned == [("3", "exp"), ("4", "nbf"), ("5", "exp"), ("5", "iat"), ("6", "nbf")]
    many = tokens(b'{"exp": "soon"}\n' * 200).err.splitlines()
    assert len(many) == 6 and "200 lines in all" in many[-1]


def test_files_as_windows_saves_them_give_the_same_tokens():
    text = '{"sub": "é"}\n{"sub": "b"}\n'
    clean, windows = tokens(text.encode()).out, text.replace("\n", " \r\n")
    for saved in (
        windows.encode("utf-8-sig"),
        windows.encode("utf-16"),
        text.encode() + b"\n\n\x1a",
        text.strip().encode(),
    ):
        assert tokens(saved).out == clean


@pytest.mark.skipif(not VECTORS.exists(), reason="the published vectors are not in ../shared")
@pytest.mark.parametrize("key", ["rfc7515-2048", "rfc7520-2048"])
def test_the_signatures_of_the_rfcs_are_reproduced(key):
    [case] = [case for case in json_lines(VECTORS / "cases.jsonl") if case["key"] == key]
    daemon = serve(keys={"k": VECTORS / f"keys/{key}.pem"})
    signed = run(
        "rnsign",
        "sign",
        "--server",
        daemon.address,
        "--key",
        "k",
        "--lines",
        stdin=bytes.fromhex(case["message"]),
    )
    assert base64.b64decode(signed.out).hex() == case["signature"]
