#!/usr/bin/env bash
# Builds all of tfc for AArch64 in build-arm/, and runs its JIT under QEMU. Name steps to run only those.
# It takes too long for CI, which has only tests/arm. JOBS limits the build and the cases, QEMU_CPU names the processor,
# and FUZZ replaces the options of tfc-fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

sysroot=$PWD/build-arm/sysroot
jobs=${JOBS:-$(nproc)}
export QEMU_CPU=${QEMU_CPU:-neoverse-n1} TFC_CACHE_DIR=$PWD/build-arm/cache

step_build() {
  tools/arm_sysroot.sh "$sysroot"
  configure -B build-arm --toolchain "$PWD/cmake/aarch64-linux-gnu.cmake" -DCMAKE_SYSROOT="$sysroot" \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DLLVM_DIR="$sysroot/usr/lib/llvm-19/lib/cmake/llvm"
  cmake --build build-arm --parallel "$jobs" --target tfc_cli tfc-fuzz
}

step_cases() {
  TFC_VERIFY=1 ctest --test-dir build-arm --output-on-failure --parallel "$jobs" --timeout 3600 -R '^cases\..*\.cpu$'
}

step_fuzz() {
  local options
  # Under QEMU, programs of the usual size take more than twice as long as these.
  read -ra options <<<"${FUZZ:---count 2000 --statements 6 --elements 2000}"
  mkdir -p build-arm/failures
  qemu-aarch64 -L "$sysroot" build-arm/tfc-fuzz --device cpu --patience 600 --out build-arm/failures "${options[@]}"
}

steps=("$@")
((${#steps[@]})) || steps=(build cases fuzz)
for step in "${steps[@]}"; do
  declare -F "step_$step" >/dev/null || { echo "usage: $0 [build|cases|fuzz]..." >&2 && exit 2; }
done

install_build_packages g++-aarch64-linux-gnu qemu-user

for step in "${steps[@]}"; do
  echo "== $step, after $SECONDS s"
  "step_$step"
done
echo "== all passed, after $SECONDS s"
