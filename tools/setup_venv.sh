#!/bin/sh
# setup_venv.sh DIRECTORY EXTRAS: creates a virtual environment with this checkout installed in it.
# Set PYTHON to choose the interpreter.
set -eu
venv=$1
extras=$2

is_supported() {
  "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 13)])' 2>/dev/null
}

if [ ! -x "$venv/bin/pip" ]; then
  for python in ${PYTHON:-python3 python3.13 python3.11} ""; do
    is_supported "$python" && break
  done
  if [ -z "$python" ]; then
    echo "error: Blender's Python module needs Python 3.11 or 3.13." \
      "Install one, then run: make demo PYTHON=python3.13" >&2
    exit 1
  fi
  "$python" -m venv "$venv"
fi
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".[$extras]"

if ! "$venv/bin/python" -c "import bpy" 2>/dev/null; then
  libraries=$("$venv/bin/python" -c "import farm.cli.dependencies as r; print(r.SYSTEM_PACKAGES)")
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -q && apt-get install -y -q $libraries
  else
    echo "Blender needs system libraries. On Debian or Ubuntu: sudo apt-get install $libraries" >&2
  fi
  "$venv/bin/python" -c "import bpy"
fi
