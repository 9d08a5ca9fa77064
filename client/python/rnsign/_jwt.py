"""The text of a JSON Web Token (RFC 7519), in the compact form of RFC 7515."""

import base64
import calendar
import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

Claims = Mapping[str, Any]

_TIME_CLAIMS = ("exp", "nbf", "iat")


def encode_claims(claims: Claims) -> bytes:
    """As in PyJWT, a time claim may be a `datetime`, and one with no time zone is in UTC."""
    members = _members_of(claims, "claim")
    for name in _TIME_CLAIMS:
        if isinstance(moment := members.get(name), datetime):
            members[name] = calendar.timegm(moment.utctimetuple())
    return _encode(members, "claim")


def own_headers(headers: Mapping[str, Any] | None, x5c: bool) -> dict[str, Any]:
    """Checks and copies the headers that a caller chooses. An empty `typ` is left out."""
    members = {"typ": "JWT"} | _members_of({} if headers is None else headers, "header")
    reserved = {
        "alg": "pass `algorithm` instead",
        "kid": "it is always that of the version that signs",
        "b64": "the claims of a token are always in base64url",
    } | ({"x5c": "`x5c=True` takes it from the version that signs"} if x5c else {})
    for name, reason in reserved.items():
        if name in members:
            raise ValueError(f"the header {name!r} cannot be given: {reason}")
    if not members["typ"]:
        del members["typ"]
    _encode(members, "header")
    return members


def encode_header(members: dict[str, Any]) -> bytes:
    """It ends with the dot that parts it from the claims."""
    return _encode(dict(sorted(members.items())), "header") + b"."


def token_of(header: bytes, payload: bytes, signature: bytes) -> str:
    return b"".join((header, payload, b".", _base64url(signature))).decode()


def _members_of(mapping: Mapping[str, Any], noun: str) -> dict[str, Any]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"the {noun}s must be a mapping, not {type(mapping).__name__}")
    for name in mapping:
        if not isinstance(name, str):  # JSON would write 1 and "1" as one name, twice.
            raise TypeError(f"the name of a {noun} must be a string, not {name!r}")
    return dict(mapping)


def _encode(members: dict[str, Any], noun: str) -> bytes:
    try:
        return _base64url(_json.encode(members).encode())
    except (TypeError, ValueError):
        for name, value in members.items():
            try:
                _json.encode({name: value}).encode()
            except (TypeError, ValueError) as fault:
                kind = TypeError if isinstance(fault, TypeError) else ValueError
                raise kind(f"the {noun} {name!r} cannot be written as JSON: {fault}") from None
        raise


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it holds a value of the type {type(value).__name__}")
    return dict(value)


def _base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_as_dict
)
