# `buf generate`, in this folder, writes the stubs in client/go/rnsignv1.
version: v2
inputs:
  - directory: ../../../proto
plugins:
  - local: [go, tool, protoc-gen-go]
    out: ../../../client/go
    opt: module=rnsign.invalid/rnsign
  - local: [go, tool, protoc-gen-go-grpc]
    out: ../../../client/go
    opt: module=rnsign.invalid/rnsign
