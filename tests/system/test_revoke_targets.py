"""`rnsign revoke` takes the certificates that were meant, and refuses where that is in doubt."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from programs import put
from records import DB, foreign, listed, revoke, subjects, take_in

from pki import issue


def revoked():
    return subjects("--state", "revoked")


@pytest.mark.parametrize("text", ["01 02", "01\r02\r"])
def test_two_serials_are_not_taken_for_one(text):
    take_in("-", stdin=foreign("a", serial=0x0102))
    assert "must have one a line" in revoke(put("serials.txt", text), status=1).err
    assert subjects("--state", "valid") == ["a"]


def test_a_devices_name_is_not_taken_for_a_serial():
    take_in("-", stdin=foreign("old", serial=0x10) + foreign("000010") + foreign("11", serial=0x11))
    ids = put("ids.txt", "\ufeff000010\r\n")
    for target in ("000010", ids):
        assert "is also the name of 'CN=000010'" in revoke(target, status=1).err
    revoke("--names-from", ids, "11")
    assert revoked() == ["000010", "11"]
    revoke("0x000010")
    assert revoked() == ["old", "000010", "11"]


def test_a_certificate_that_only_shares_a_serial_revokes_nothing():
    take_in("-", stdin=foreign("a", serial=5))
    done = revoke(put("other.pem", foreign("other", serial=5)), status=1)
    assert "is another certificate's in the record" in done.err
    assert not revoked()


def test_by_pattern_and_by_key():
    keys = [ec.generate_private_key(ec.SECP256R1()) for _ in range(3)]
    devices = zip(["B05-1", "B05-2", "B06-1", "identity"], [*keys, keys[0]], strict=True)
    take_in("-", stdin=b"".join(foreign(name, key=key) for name, key in devices))
    assert "no certificate matches 'B07-*'" in revoke("--match", "B07-*", status=1).err
    stolen = ("--match", "b05-*", "--reason", "key_compromise")
    assert "unless you add --same-key" in revoke(*stolen).err
    assert revoked() == ["B05-1", "B05-2"]
    assert "warning" not in revoke(*stolen, "--same-key").err
    assert revoked() == ["B05-1", "B05-2", "identity"]


def test_a_name_takes_what_is_renewed_and_expired_only_for_a_compromise():
    take_in(put("old.pem", foreign("a", (-9, -2))))
    issue(*DB, "--renew", "--out", "new.pem", "old.pem")
    revoke("--name", "a")
    assert [each["state"] for each in listed()] == ["expired", "revoked"]
    revoke("--name", "a", "--reason", "key_compromise")
    assert revoked() == ["a", "a"]


def test_a_name_in_place_of_a_serial_gets_a_hint():
    take_in("-", stdin=foreign("000012"))
    assert "for that, use --name" in revoke("000012", status=1).err
