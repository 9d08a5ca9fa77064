#!/usr/bin/env bash
# Signs 10,000 lines through a real server and verifies them. It takes rnsignd and rnsign from the
# folder bin beside it, as in the archive, or else from the PATH.
set -euo pipefail
PATH=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/bin:$PATH

readonly count=10000
work=$(mktemp -d)
server=
trap '[[ -z $server ]] || kill "$server" 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"

echo "== Making an RSA-2048 key, and starting rnsignd"
mkdir keys
rnsign keygen keys/demo.pem
: >server.log
rnsignd --keys keys --listen 127.0.0.1:0 2>server.log &
server=$!
until address=$(sed -n 's/.*listening on //p' server.log) && [[ -n $address ]]; do
  kill -0 "$server" 2>/dev/null || { cat server.log >&2 && exit 1; }
  sleep 0.05
done
cut -d' ' -f3- server.log

echo "== Signing $count lines through gRPC"
seq --format 'message %.0f' $count >messages
start=$(date +%s%N)
rnsign sign --server "$address" --key demo --lines <messages >signatures
microseconds=$((($(date +%s%N) - start) / 1000))

echo "== Verifying all of them with OpenSSL"
rnsign pubkey --server "$address" --key demo >public.pem
rnsign verify --key public.pem --lines --signatures signatures <messages
if command -v openssl >/dev/null; then
  tail -n 1 signatures | base64 --decode >last.sig
  printf 'message %d' $count | openssl dgst -sha256 -verify public.pem -signature last.sig
fi

kill "$server"
wait "$server"
server=
echo "== $((count * 1000000 / microseconds)) signatures a second, with the client's start-up"
grep ' made ' server.log | cut -d' ' -f3-
