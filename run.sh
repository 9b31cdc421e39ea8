#!/bin/sh
# Set up a virtual environment in .venv, then run the tests or any crfner command:
#   sh run.sh baseline        sh run.sh test [PYTEST OPTIONS]
set -eu
root=$(cd "$(dirname "$0")" && pwd)
python="$root/.venv/bin/python"

if [ ! -x "$python" ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit("crfner needs Python 3.11 or later; set PYTHON" * (sys.version_info < (3, 11)) or 0)'
    "${PYTHON:-python3}" -m venv "$root/.venv"
fi

# Install again only when the extras, the C sources or the build files have changed.
install() {
    stamp="$root/.venv/installed-$1"
    wanted=$(cd "$root" && find pyproject.toml setup.py crfner/csrc -type f -exec cksum {} + | sort | cksum)
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing crfner into $root/.venv" >&2
    "$python" -m pip install --quiet --editable "$root$2" ${3:+"$3"} >&2
    echo "$wanted" >"$stamp"
}

if [ "${1:-}" = test ]; then
    shift
    install test "[test,lint,contextual,neural,cluster,parquet,spacy,benchmark]" torch==2.13.0
    cd "$root"
    exec "$python" -m pytest "$@"
fi
install main "[contextual]"
exec "$python" -m crfner "$@"
