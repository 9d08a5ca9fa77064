"""python sign.py ADDRESS KEY: signs "hello" with Google's own library, google-cloud-kms."""

import hashlib
import sys

import grpc
from google.cloud import kms
from google.cloud.kms_v1.services.key_management_service import transports

address, key = sys.argv[1:]
# Only the channel differs from a program for Google Cloud. For TLS, use grpc.secure_channel.
transport = transports.KeyManagementServiceGrpcTransport(channel=grpc.insecure_channel(address))
client = kms.KeyManagementServiceClient(transport=transport)

name = client.crypto_key_version_path("any-project", "global", "any-ring", key, "1")
digest = kms.Digest(sha256=hashlib.sha256(b"hello").digest())
print(client.asymmetric_sign(name=name, digest=digest).signature.hex())
