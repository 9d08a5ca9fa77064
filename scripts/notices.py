"""notices.py ENVIRONMENT FOLDER puts the notices of all that FOLDER ships in its licenses/."""

import json
import shutil
import sys
from pathlib import Path

# Compiled into the programs, so no file in lib/ shows them.
BUILT_IN = {
    "catch2",
    "cli11",
    "indicators",
    "libboost-headers",
    "nlohmann_json",
    "p11-kit",
    "tomlplusplus",
    "cuda-cudart-static_linux-64",
    "cuda-cccl_linux-64",
}
PUBLIC_DOMAIN = {"libsqlite"}
OWN_MODULE = "lib/librnsign-pkcs11.so"
LIBCSV = "libcsv 3: LGPL-2.1-or-later, as the system's package libcsv3 has it\n"
HEADER = """\
These conda-forge packages are part of this folder, unchanged but for stripping. Each is built from
the sources that its feedstock names. Those in lib/ may be replaced.

"""


def main(environment: Path, folder: Path) -> None:
    unexplained = {f"lib/{path.name}" for path in (folder / "lib").iterdir()} - {OWN_MODULE}
    lines = []
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        name, shipped = package["name"], unexplained & set(package["files"])
        if not shipped and name not in BUILT_IN:
            continue
        unexplained -= shipped
        lines.append(f"{name} {package['version']}: {package['license']}\n")
        if name in PUBLIC_DOMAIN:
            continue
        target = folder / "licenses" / name
        texts = Path(package["link"]["source"]) / "info/licenses"
        if not texts.exists():  # GCC's libraries install theirs.
            texts = environment / next(f for f in package["files"] if "/licenses/" in f)
        shutil.copytree(texts if texts.is_dir() else texts.parent, target)
    if libcsv := {name for name in unexplained if name.startswith("lib/libcsv.")}:
        unexplained -= libcsv
        lines.append(LIBCSV)
        shutil.copytree(environment / "share/licenses/libcsv", folder / "licenses/libcsv")
    if unexplained:
        sys.exit(f"no package explains {sorted(unexplained)}")
    (folder / "licenses/README.txt").write_text(HEADER + "".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
