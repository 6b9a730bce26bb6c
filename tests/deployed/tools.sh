# Source this to install the pinned tools under target/ and put them on PATH.
# shellcheck shell=bash

deployed=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
tools=${CARGO_TARGET_DIR:-${deployed%/tests/deployed}/target}/tools

install_python_tools() {
  local venv=$tools/$1 pins=$deployed/$2
  cmp --silent "$pins" "$venv/pins" && return
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$pins"
  cp "$pins" "$venv/pins"
}

install_python_tools python requirements.txt
install_python_tools emulator requirements-emulator.txt
export PATH=$tools/python/bin:$PATH:$tools/emulator/bin
