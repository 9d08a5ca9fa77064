"""The command line takes the server and the TLS files from RNSIGN_* variables."""

import os

import pytest
from programs import put, run
from service import FIRST, SECOND, Authority, serve, serve_three_callers, tls_flags, verifier


def rnsign(*words, status=0, **variables):
    env = os.environ | {f"RNSIGN_{name}": str(value) for name, value in variables.items()}
    return run("rnsign", *words, status=status, stdin=b"hello", env=env)


def tls(caller):
    return {"TLS_CA": "ca.crt", "TLS_CERT": f"{caller}.crt", "TLS_KEY": f"{caller}.key"}


SIGN = ("sign", "--key", "k", "-")


def test_variables_stand_in_for_flags_and_flags_win():
    address = serve_three_callers().address
    verifier(FIRST)(rnsign(*SIGN, "--key-version", 1, SERVER=address, **tls("polite")).stdout)
    assert "RS256" in rnsign("keys", SERVER=address, **tls("polite")).out
    rnsign(*SIGN, "--server", address, SERVER="unix:nowhere", **tls("polite"))
    assert "stranger" in rnsign(*SIGN, status=1, SERVER=address, **tls("stranger")).err
    rnsign(*SIGN, *tls_flags("polite")[2:], SERVER=address, **tls("stranger"))
    wrong_name = rnsign(*SIGN, status=1, SERVER=address, TLS_SERVER_NAME="other", **tls("polite"))
    assert "other" in wrong_name.err


def test_tls_can_be_left_off():
    Authority()
    address = serve().address
    rnsign(*SIGN, SERVER=address, TLS="False", TLS_CA="", TLS_CERT="")
    rnsign(*SIGN, "--no-tls", SERVER=address, TLS_CA="ca.crt")
    assert "TLS" in rnsign(*SIGN, status=1, SERVER=address, TLS="true").err


def test_commands_on_key_files_do_as_they_do_without_the_variables():
    variables = {"SERVER": serve().address, "TLS_CA": "missing"}
    for file in ("local.pem", "./k", "folder/k"):
        put(file, SECOND)
        done = rnsign("sign", "--key", file, "-", **variables)
        verifier(SECOND)(done.stdout)
        assert done.err == ""
    assert "local " in rnsign("keys", "--key", "local.pem", **variables).out
    assert "k " in rnsign("keys", "--keys", "keys", **variables).out
    assert "gone.pem" in rnsign("sign", "--key", "gone.pem", "-", status=1, **variables).err
    verifier(SECOND)(rnsign(*SIGN, "--threads", 1, **variables).stdout)


def test_a_file_with_the_name_of_a_key_counts_only_if_it_is_a_key():
    address = serve().address
    put("k", "the output of an earlier run")
    verifier(FIRST)(rnsign(*SIGN, SERVER=address).stdout)
    put("k", SECOND)
    done = rnsign(*SIGN, SERVER=address)
    verifier(SECOND)(done.stdout)
    assert "using the key file 'k' in this folder, and not RNSIGN_SERVER" in done.err


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"TLS": "yes please"}, "RNSIGN_TLS is 'yes please'"),
        ({"TLS_CA": "gone.crt"}, "RNSIGN_TLS_CA: cannot open 'gone.crt'"),
        ({"TLS_CERT": FIRST}, "RNSIGN_TLS_CERT and RNSIGN_TLS_KEY must be set together"),
    ],
)
def test_an_error_names_the_variable(variables, cause):
    assert cause in rnsign(*SIGN, status=1, SERVER="unix:nowhere", **variables).err


def test_a_name_without_a_server_is_explained():
    assert "pass --server or set RNSIGN_SERVER" in rnsign(*SIGN, status=1).err
