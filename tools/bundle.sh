#!/usr/bin/env bash
# Packs built programs, with the libraries that they need, for a machine that has none of the build's packages.
#
#   tools/bundle.sh [PROGRAM...]   names in build/; by default tfc, and every tfc-*, test-* and example-*
#   source build-gpu/unpack.sh     there: unpacks them, and puts them on the PATH
set -euo pipefail
cd "$(dirname "$0")/.."

programs=("$@")
if ((${#programs[@]} == 0)); then
  mapfile -t programs < <(find build -maxdepth 1 -type f -executable \( -name 'tfc*' -o -name 'test-*' -o -name 'example-*' \) -printf '%f\n')
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
for program in "${programs[@]}"; do strip -o "$stage/$program" "build/$program"; done
find build -maxdepth 1 \( -name libtfc_openmpi.so -o -name libtfc_mpich.so \) -exec cp {} "$stage" \;
# The tests of `tfc compile` link their objects with it.
install -D build/runtime/libtfc_runtime.a "$stage/runtime/libtfc_runtime.a"

# The C and C++ runtimes are the other machine's own, which must be no older than this one's.
system='^(libc|libm|libdl|librt|libpthread|libstdc\+\+|libgcc_s|libz|libtinfo)\.so'
ldd "${programs[@]/#/build/}" | awk '$2 == "=>" { print $1, $3 }' | sort -u | grep -vE "$system" |
  while read -r name path; do strip --strip-unneeded -o "$stage/$name" "$path"; done

mkdir -p build-gpu
tar -C "$stage" -c . | xz -T0 "-${XZ_LEVEL:-1}" >build-gpu/bundle.tar.xz
cat >build-gpu/unpack.sh <<'END'
tfc_bundle=$(mktemp -d)
tar -C "$tfc_bundle" -xf "$(dirname "${BASH_SOURCE[0]}")/bundle.tar.xz"
export PATH=$tfc_bundle:$PATH LD_LIBRARY_PATH=$tfc_bundle${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
END
du -h build-gpu/bundle.tar.xz
