#!/usr/bin/env bash
# Refreshes the Action's locked dependencies from pyproject.toml. Give --upgrade for newer releases.
set -euo pipefail
cd "$(dirname "$0")/.."
compile=(uv pip compile --quiet --universal --python-version 3.11 --no-annotate
  --custom-compile-command action/lock.sh pyproject.toml "$@")
"${compile[@]}" --output-file action/requirements.txt action/build.in

# A cloud's lock holds only what its extra adds.
mapfile -t installed < <(sed -n 's/^\([a-z0-9-]*\)==.*/--no-emit-package=\1/p' action/requirements.txt)
for cloud in bedrock vertex; do
  "${compile[@]}" --output-file "action/requirements-$cloud.txt" --extra "$cloud" \
    --constraint action/requirements.txt "${installed[@]}"
done
