#!/usr/bin/env bash
# sign.sh ADDRESS KEY signs "hello". The server describes itself, so no proto file is needed.
set -euo pipefail

grpcurl -plaintext -d @ "$1" rnsign.v1.Signer/Sign <<JSON
{"key": "$2", "algorithm": "ALGORITHM_RS256", "message": "$(printf hello | base64)"}
JSON
