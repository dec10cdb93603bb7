#!/usr/bin/env bash
# Installs what is missing, builds everything, lints and tests. Name steps to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

# Calls a command on the files that match a pattern, tracked or new.
on_files() {
  local pattern=$1
  shift
  git ls-files -z --cached --others --exclude-standard | grep -zE "$pattern" | xargs -0 "$@"
}

step_build() {
  local python=$PWD/.venv/bin/python
  configure -DTFC_BUILD_PYTHON=ON -DPython_EXECUTABLE="$python" -DPython3_EXECUTABLE="$python"
  cmake --build build --parallel "$(nproc)"
}

step_lint() {
  on_files '\.(cpp|h|c)$' clang-format-19 --dry-run --Werror
  on_files '\.sh$|^\.ci/run$' shellcheck --external-sources
  .venv/bin/ruff check .
  .venv/bin/ruff format --check .
  .venv/bin/mypy
  .venv/bin/python tools/check_layers.py
}

step_tidy() {
  # A unit includes its folder's sources, so the header filter of .clang-tidy is what reaches them.
  run-clang-tidy-19 -quiet -p build -j "$(nproc)" '\.cpp$|/unity_[^/]*$' 2>&1 | sed -E '/^(\[|$)|warnings? generated/d'
}

step_alone() {
  .venv/bin/python tools/check_alone.py build
}

step_test() {
  # Some tests count the kernels that they compile, which an earlier run's cache would hide.
  rm -rf build/cache
  TFC_VERIFY=1 TFC_CACHE_DIR=$PWD/build/cache ctest --test-dir build --output-on-failure --parallel "$(nproc)" --timeout 1200
}

steps=("$@")
((${#steps[@]})) || steps=(build lint test tidy alone)
for step in "${steps[@]}"; do
  declare -F "step_$step" >/dev/null || { echo "usage: $0 [build|lint|test|tidy|alone]..." >&2 && exit 2; }
done

install_build_packages g++ clang-format-19 clang-tidy-19 shellcheck python3-venv python3-dev git locales dpkg-dev file \
  openmpi-bin libopenmpi-dev
# For the tests of Arm code. An Arm machine has that compiler as its g++, but needs QEMU to play other processors.
install_packages qemu-user
[[ $(uname -m) == aarch64 ]] || install_packages g++-aarch64-linux-gnu
[[ -x .venv/bin/pip ]] || python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check --requirement tools/requirements.txt

for step in "${steps[@]}"; do
  echo "== $step, after $SECONDS s"
  "step_$step"
done
echo "== all passed, after $SECONDS s"
