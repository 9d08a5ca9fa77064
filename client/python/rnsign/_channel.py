"""A gRPC channel that spreads calls over a target's replicas."""

import json
from collections import deque
from typing import Any

import grpc

from ._addresses import Target
from ._protocol import SERVICE, Method

_METHODS = ("Sign", "SignBatch", "BlindSign", "GetPublicKey", "ListKeys")
_RETRIES = {
    "maxAttempts": 4,
    "initialBackoff": "0.02s",
    "maxBackoff": "0.5s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_OPTIONS = {
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    # All keys are listed in one reply, and all of a key's certificates come in one JWK Set.
    "grpc.max_receive_message_length": 256 << 20,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 2000,
    # A name is looked up again when a connection is lost or fails, and by default no sooner than
    # 30 seconds after the last time. All its replicas may be replaced in less.
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    # Despite its name, this is how long an address that has vanished can keep calls waiting.
    "grpc.min_reconnect_backoff_ms": 5000,
    # A machine that dies says nothing, so its calls are given up when it misses a ping.
    "grpc.keepalive_time_ms": 10_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 10_000,
    # Otherwise a connection whose calls are all waiting gets two pings, and then one a minute.
    "grpc.http2.max_pings_without_data": 0,
}


def _options_for(target: Target) -> list[tuple[str, object]]:
    service: dict[str, object] = {
        "loadBalancingConfig": [{"round_robin": {}}],
        "methodConfig": [{"name": [{"service": SERVICE}], "retryPolicy": _RETRIES}],
    }
    # With no other replica to turn to, a sick server's own answer says more than its health does.
    if not target.is_lone:
        service["healthCheckConfig"] = {"serviceName": SERVICE}
    authority = [("grpc.default_authority", target.authority)] if target.authority else []
    return [*_OPTIONS.items(), ("grpc.service_config", json.dumps(service)), *authority]


class Channel:
    """It counts the calls that hold it. `api` is `grpc` or `grpc.aio`."""

    def __init__(
        self,
        api: Any,
        target: Target,
        credentials: grpc.ChannelCredentials | None,
        timeout: float | None,
    ) -> None:
        if credentials is None:
            self._channel = api.insecure_channel(target.uri, _options_for(target))
        else:
            self._channel = api.secure_channel(target.uri, credentials, _options_for(target))
        self.methods = {name: Method(self._channel, name, timeout) for name in _METHODS}
        self._holds: deque[None] = deque()  # A counter that any thread may change with no lock.

    @property
    def is_held(self) -> bool:
        return bool(self._holds)

    def hold(self) -> "Channel":
        self._holds.append(None)
        return self

    def release(self) -> None:
        self._holds.pop()

    def close(self) -> Any:
        """Under `grpc.aio`, the result is to be awaited."""
        return self._channel.close()
