#!/usr/bin/env bash
# Builds dist/tfc_jit-*.whl, with the libraries that it needs inside. PYTHON chooses the version that it is for.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

install_build_packages python3-venv python3-dev
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"${PYTHON:-python3}" -m venv "$stage/tools"
export PATH=$stage/tools/bin:$PATH
pip install --quiet --disable-pip-version-check auditwheel patchelf
CC=${CC:-clang-19} CXX=${CXX:-clang++-19} pip wheel --no-deps --wheel-dir "$stage" -C build-dir=build-wheel .
auditwheel repair --wheel-dir dist "$stage"/*.whl
