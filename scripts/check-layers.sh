#!/usr/bin/env bash
# Refuses an include that goes against the layers of docs/architecture.md, in the current folder.
set -euo pipefail

status=0
# refuse PATTERN FOLDER... prints each include in those folders whose path starts with PATTERN.
refuse() {
  if grep -rnE --include='*.h' --include='*.cc' --include='*.cu' "^ *# *include *[\"<]($1)" "${@:2}"; then
    echo "${*:2} may not include that: see the layers in docs/architecture.md" >&2
    status=1
  fi
}

below='\.\.|tests'
for folder in bench cli pki client server program proto signer cuda cpu core; do
  refuse "($below)/" $folder
  below+="|$folder"
done
refuse cpu/ cuda
refuse 'signer/(scheduler|signer)\.h' signer/engines signer/scheduling
refuse signer/scheduling/ signer/engines
refuse 'server/(grpc|kms)/' server/policy server/transport
refuse server/transport/ server/policy
refuse server/ client pki cli
refuse 'client/agent/|openssl/|core/(hash|log|status)|signer/' client/pkcs11
refuse 'pki/(record|issue|import|revocation)/' pki/x509
refuse 'pki/(issue|import|revocation)/' pki/record
refuse 'pki/(import|revocation)/' pki/issue
refuse pki/revocation/ pki/import
refuse 'grpc|google/|rnsign/v1/|proto/|CLI/|program/flags|client/channel' core cpu cuda signer pki
exit $status
