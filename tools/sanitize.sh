#!/usr/bin/env bash
# Runs the C++ and script tests under sanitizers, in build-address or build-thread.
#
#   tools/sanitize.sh address|thread [CTEST OPTION...]    address includes the check for undefined behaviour
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

configure_sanitized "${1:?address or thread}"
cmake --build "build-$1"
TFC_VERIFY=1 TFC_CACHE_MB=0 ctest --test-dir "build-$1" --output-on-failure --label-exclude python "${@:2}"
