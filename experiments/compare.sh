#!/bin/sh
# here-plus, HERE, the n-gram match and Omikuji on one corpus. From the checkout:
#   sh experiments/compare.sh DATA OUT [more variables for Make]
set -eu
data=${1:?give a corpus}
output_directory=${2:?give a directory for the results}
shift 2

make reproduce export-split CONFIG=experiments/plus.toml DATA="$data" OUT="$output_directory" "$@"
"$(command -v uv || echo .tools/bin/uv)" run --quiet --no-project --isolated --python .venv/bin/python \
  --with omikuji==0.5.2 --with scikit-learn python experiments/omikuji_peer.py "$output_directory/split" "$output_directory/omikuji.jsonl"
make report OUT="$output_directory" RANKINGS="Omikuji=$output_directory/omikuji.jsonl"
