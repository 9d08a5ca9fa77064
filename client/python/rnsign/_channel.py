"""From a user's addresses and certificates to the arguments of a gRPC channel."""

import ipaddress
import json
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import grpc

from ._protocol import SERVICE, Error, Method

File = str | PathLike[str]


@dataclass(frozen=True)
class Tls:
    """PEM files, read when the client is made. Without `ca`, gRPC's default CAs are trusted."""

    ca: File | None = None
    cert: File | None = None
    key: File | None = None
    server_name: str | None = None
    """The name in the servers' certificates. By default it is the host of the first address."""

    def credentials(self) -> grpc.ChannelCredentials:
        if (self.cert is None) != (self.key is None):
            raise ValueError("TLS needs a certificate and its key together")
        return grpc.ssl_channel_credentials(_read(self.ca), _read(self.key), _read(self.cert))


def _read(file: File | None) -> bytes | None:
    return None if file is None else Path(file).read_bytes()


def _host_of(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")


def _is_lone(address: str) -> bool:
    try:
        return address.startswith("unix:") or bool(ipaddress.ip_address(_host_of(address)))
    except ValueError:
        return False


def _list_target(addresses: Sequence[str]) -> str:
    """gRPC takes a list only as numeric addresses of one family."""
    found: list[tuple[str, int]] = []
    for address in addresses:
        port = address.rpartition(":")[2]
        if not _host_of(address) or not port.isdigit():
            raise ValueError(f"the address {address!r} is not HOST:PORT")
        try:
            answers = socket.getaddrinfo(_host_of(address), None, type=socket.SOCK_STREAM)
        except socket.gaierror:
            continue  # As a replica that is down.
        found += [(str(answer[4][0]), int(port)) for answer in answers]
    if not found:
        raise Error(grpc.StatusCode.UNAVAILABLE, f"cannot find any host of {addresses}")
    if not any(":" in host for host, _ in found):
        return "ipv4:" + ",".join(f"{host}:{number}" for host, number in found)
    return "ipv6:" + ",".join(
        f"[{'' if ':' in host else '::ffff:'}{host}]:{number}" for host, number in found
    )


def _open_channel(api: Any, address: str | Sequence[str], tls: Tls | None) -> Any:
    """`api` is `grpc` or `grpc.aio`."""
    if isinstance(address, str):
        address = [address] if address.startswith("unix:") else address.split(",")
    addresses = [each.strip() for each in address]
    if not addresses:
        raise ValueError("there is no address")
    retries = {
        "maxAttempts": 4,
        "initialBackoff": "0.02s",
        "maxBackoff": "0.5s",
        "backoffMultiplier": 2,
        "retryableStatusCodes": ["UNAVAILABLE"],
    }
    service: dict[str, object] = {
        "loadBalancingConfig": [{"round_robin": {}}],
        "methodConfig": [{"name": [{"service": SERVICE}], "retryPolicy": retries}],
    }
    # With no other replica to turn to, a sick server's own answer says more than its health does.
    if len(addresses) > 1 or not _is_lone(addresses[0]):
        service["healthCheckConfig"] = {"serviceName": SERVICE}
    options: dict[str, object] = {
        "grpc.service_config": json.dumps(service),
        "grpc.use_local_subchannel_pool": 1,
        "grpc.enable_http_proxy": 0,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 2000,
        "grpc.keepalive_time_ms": 10_000,
        "grpc.keepalive_timeout_ms": 10_000,
        "grpc.http2.ping_timeout_ms": 10_000,
    }
    target = addresses[0]
    if len(addresses) > 1:
        target, options["grpc.default_authority"] = _list_target(addresses), addresses[0]
    if tls is None:
        return api.insecure_channel(target, list(options.items()))
    if tls.server_name:
        options["grpc.default_authority"] = tls.server_name
    return api.secure_channel(target, tls.credentials(), list(options.items()))


class Connection:
    _api: Any

    def __init__(
        self,
        address: str | Sequence[str],
        *,
        tls: Tls | None = None,
        timeout: float = 300,
        retry_for: float = 30,
    ) -> None:
        self._channel = _open_channel(self._api, address, tls)
        self._retry_for = retry_for
        self._sign = Method(self._channel, "Sign", timeout)
        self._sign_batch = Method(self._channel, "SignBatch", timeout)
        self._blind_sign = Method(self._channel, "BlindSign", timeout)
        self._get_public_key = Method(self._channel, "GetPublicKey", timeout)
        self._list_keys = Method(self._channel, "ListKeys", timeout)
