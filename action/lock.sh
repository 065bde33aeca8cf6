#!/usr/bin/env bash
# Refreshes the Action's locked dependencies from pyproject.toml. Give --upgrade for newer releases.
set -euo pipefail
cd "$(dirname "$0")/.."
uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
  --custom-compile-command action/lock.sh --output-file action/requirements.txt \
  pyproject.toml action/build.in "$@"
