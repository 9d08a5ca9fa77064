"""The check of includes that `./dev lint` runs."""

import pytest
from programs import ROOT, put, run

FOLDERS = """core cpu cuda signer/engines signer/scheduling proto program server/policy
    server/transport client pki/x509 cli bench"""


@pytest.mark.parametrize(
    ("file", "header", "status"),
    [
        ("cli/a.cc", '"core/bytes.h"', 0),
        ("signer/scheduling/a.h", '"signer/engines/cost.h"', 0),
        ("core/keys/a.cc", '"cpu/limbs.h"', 1),
        ("core/a.cc", '"../cpu/limbs.h"', 1),
        ("cuda/a.cu", '"cpu/limbs.h"', 1),
        ("signer/engines/a.h", '"signer/scheduling/job.h"', 1),
        ("server/transport/a.cc", '"server/grpc/call.h"', 1),
        ("server/a.cc", '"client/client.h"', 1),
        ("pki/issue/a.cc", "<grpcpp/grpcpp.h>", 1),
        ("pki/issue/a.cc", "<CLI/CLI.hpp>", 1),
        ("bench/a.cc", '"tests/support/fakes.h"', 1),
    ],
)
def test_an_include_against_the_layers_is_named(file, header, status):
    for folder in FOLDERS.split():
        put(f"{folder}/empty.h", "")
    put(file, f"#include {header}\n")
    found = run(ROOT / "scripts/check-layers.sh", status=status).out
    assert found == (f"{file}:1:#include {header}\n" if status else "")
