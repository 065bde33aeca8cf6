#!/usr/bin/env bash
# Installs headwater-gate once for each job, and writes the launcher that action.yml calls.
# usage: install.sh PYTHON
set -euo pipefail

python=$1
source=$(dirname "$0")/..
venv=$RUNNER_TEMP/headwater-gate-venv
launcher=$RUNNER_TEMP/headwater-gate-launcher
[ -x "$launcher" ] && exit

# setup-python's builds find their libpython by themselves only below /opt/hostedtoolcache.
LD_LIBRARY_PATH=$(dirname "$(dirname "$python")")/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export LD_LIBRARY_PATH

# Without -I, a venv.py or pip/ in the checkout would be run.
"$python" -I -m venv "$venv"
install=("$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-deps)
"${install[@]}" --requirement "$source/action/requirements.txt"
"${install[@]}" --no-build-isolation "$source"

printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
  "$LD_LIBRARY_PATH" "$venv/bin/headwater-gate" >"$launcher"
chmod +x "$launcher"
