#!/usr/bin/env bash
# Installs what is missing, builds build/tfc, and trains a small net with it. Arguments go to `tfc run`.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

install_build_packages
configure
cmake --build build --target tfc_cli --parallel "$(nproc)"
build/tfc run examples/fashion.tfc "$@"
