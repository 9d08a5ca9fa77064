"""A client for rnsignd. Messages are hashed here, and only their digests are sent.

with rnsign.Client("127.0.0.1:50051") as client:
    signature = client.sign("tokens", b"hello")
    token = client.jwt("tokens", {"sub": "billing"})
"""

from ._async_client import AsyncClient
from ._client import Client
from ._protocol import Algorithm, Error, Key, PublicKey, VersionDetails
from ._remote_key import RemoteKey
from ._tls import Tls

__all__ = [
    "Algorithm",
    "AsyncClient",
    "Client",
    "Error",
    "Key",
    "PublicKey",
    "RemoteKey",
    "Tls",
    "VersionDetails",
]
