#!/usr/bin/env bash
# extract.sh CUOBJDUMP LIBRARY FOLDER writes the PTX that LIBRARY embeds. Each architecture gets a
# folder such as FOLDER/sm_90a, with a .ptx file for each source, and `registers`, which says how
# many ptxas gave each kernel.
set -euo pipefail
cuobjdump=$1 library=$2 folder=$3

rm -rf "$folder"
mkdir -p "$folder"
cd "$folder"

"$cuobjdump" --dump-ptx "$library" | awk '
  /^member / { file = ""; source = $NF; sub(/:$/, "", source); sub(/.*:/, "", source); sub(/\..*/, "", source) }
  /^Fatbin / { file = "" }
  /^arch = / { architecture = $3 }
  /^\.version / { system("mkdir -p " architecture); file = architecture "/" source ".ptx" }
  file != "" { print >file }'

"$cuobjdump" --dump-resource-usage "$library" | awk '
  /^arch = / { architecture = $3 }
  $1 == "Function" { kernel = $2; sub(/:$/, "", kernel) }
  $1 ~ /^REG:/ { print kernel, substr($1, 5) >(architecture "/registers") }'

touch complete
