"""signer.proto is documentation too."""

import re

from programs import ROOT


def test_each_status_of_the_manual_starts_a_list_item():
    """clang-format joins the lines of a table in a comment, and never the items of a list."""
    proto = (ROOT / "proto/rnsign/v1/signer.proto").read_text()
    in_manual = re.findall(r"^\| `([A-Z_]+)` \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert len(in_manual) > 1
    assert re.findall(r"^// - ([A-Z_]+): ", proto, re.MULTILINE) == in_manual
