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
  # The first release set none of these options, and buf takes setting one for a change.
  # tests/system/test_stubs.py checks instead that generated code keeps its names.
  ignore_only:
    FILE_SAME_GO_PACKAGE: [rnsign/v1/signer.proto]
    FILE_SAME_JAVA_OUTER_CLASSNAME: [rnsign/v1/signer.proto]
    FILE_SAME_JAVA_PACKAGE: [rnsign/v1/signer.proto]
