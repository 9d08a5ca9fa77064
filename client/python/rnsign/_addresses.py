"""The forms of a server's address, and the sockets that they stand for."""

import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

import grpc

from ._protocol import Error


class Endpoint(NamedTuple):
    family: socket.AddressFamily
    host: str
    """Numeric, or a socket's path."""
    port: int = 0

    def __str__(self) -> str:
        if self.family == socket.AF_INET:
            return f"{self.host}:{self.port}"
        if self.family == socket.AF_INET6:
            return f"[{self.host}]:{self.port}"
        return f"unix:{self.host}"


@dataclass(frozen=True)
class Target:
    """Where a client's calls go."""

    uri: str
    """For gRPC."""
    authority: str | None
    """None for gRPC's own choice."""
    fixed: list[Endpoint]
    """Empty for a name."""
    is_list: bool = False

    @staticmethod
    def parse(address: str | Sequence[str], server_name: str | None) -> "Target":
        """The names in a list are looked up now, and only now."""
        if isinstance(address, str):
            address = [address] if address.startswith("unix:") else address.split(",")
        addresses = [each.strip() for each in address]
        if not addresses:
            raise ValueError("there is no address")
        for each in addresses:
            _check_port(each)
        first = addresses[0]
        if len(addresses) > 1:
            endpoints = _resolve_all(addresses)
            return Target(_list_uri(endpoints), server_name or first, endpoints, is_list=True)
        if first.startswith("unix:"):
            return Target(first, server_name, [Endpoint(socket.AF_UNIX, first[len("unix:") :])])
        return Target(first, server_name, _resolve(first, socket.AI_NUMERICHOST))

    @property
    def is_lone(self) -> bool:
        """One fixed server, with no other replica to turn to."""
        return bool(self.fixed) and not self.is_list

    @property
    def certificate_name(self) -> str:
        """The name that the servers' certificates must have."""
        if not self.authority and self.uri.startswith("unix:"):
            return self.fixed[0].host
        return _host_of(self.authority or self.uri.removeprefix("dns:").rpartition("/")[2])

    def endpoints(self) -> list[Endpoint]:
        """What it stands for now. Empty if the name is not found, or has its own DNS server."""
        name = self.uri.removeprefix("dns:").removeprefix("///")
        return self.fixed or ([] if name.startswith("//") else _resolve(name))


def endpoint_in(error: str) -> Endpoint | None:
    """The endpoint that an error of gRPC's speaks of."""
    found = re.search(r"\bipv[46]:(\S+:\d+)", error)
    endpoints = _resolve(unquote(found[1]), socket.AI_NUMERICHOST) if found else []
    return endpoints[0] if endpoints else None


def _host_of(address: str) -> str:
    if address.startswith("["):
        return address[1:].partition("]")[0]
    return address.partition(":")[0] if address.count(":") == 1 else address


def _has_host_and_port(address: str) -> bool:
    host, _, port = address.rpartition(":")
    return bool(host) and port.isdecimal()


def _check_port(address: str) -> None:
    """gRPC would take it modulo 65536, and call some other service."""
    is_ip = _has_host_and_port(address) and not address.startswith("unix:")
    if is_ip and int(address.rpartition(":")[2]) > 65535:
        raise ValueError(f"the port of {address!r} is above 65535")


def _resolve(address: str, flags: int = 0) -> list[Endpoint]:
    if not _has_host_and_port(address):
        return []
    host, _, port = address.rpartition(":")
    try:
        answers = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM, flags=flags)
    except (socket.gaierror, UnicodeError):
        return []
    return [Endpoint(answer[0], str(answer[4][0]), int(port)) for answer in answers]


def _resolve_all(addresses: Sequence[str]) -> list[Endpoint]:
    """Names that have vanished are passed over, as replicas that are down."""
    for address in addresses:
        if not _has_host_and_port(address):
            raise ValueError(f"the address {address!r} is not HOST:PORT")
    endpoints = [endpoint for address in addresses for endpoint in _resolve(address)]
    if not endpoints:
        raise Error(grpc.StatusCode.UNAVAILABLE, f"cannot find any host of {addresses}")
    return endpoints


def _list_uri(endpoints: Sequence[Endpoint]) -> str:
    """gRPC takes a list only as numeric addresses of one family."""
    if all(each.family == socket.AF_INET for each in endpoints):
        return "ipv4:" + ",".join(map(str, endpoints))
    return "ipv6:" + ",".join(
        f"[::ffff:{each.host}]:{each.port}" if each.family == socket.AF_INET else str(each)
        for each in endpoints
    )
