version: v2
modules:
  - path: .
    excludes: [google, grpc] # Other people's protocols.
lint:
  use: [STANDARD, COMMENTS]
  # The service is named Signer, and SignStream carries the messages of SignBatch.
  except:
    - SERVICE_SUFFIX
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  use: [FILE]
