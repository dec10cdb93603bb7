#!/usr/bin/env bash
# Unpacks the arm64 builds of the libraries that tfc needs, and of all that those need, into a folder.
# apt keeps its lists and its downloads there too, so the machine's own packages stay as they are.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 FOLDER" >&2 && exit 2; }
sysroot=$(realpath --canonicalize-missing "$1")
cd "$(dirname "$0")/.."
source tools/setup.sh

# The libraries among the packages that a native build installs.
library_packages() (
  # shellcheck disable=SC2317  # install_build_packages calls it
  install_packages() { printf '%s\n' "$@"; }
  install_build_packages libstdc++-12-dev | grep -E -- '-dev$|^catch2$'
)

mapfile -t packages < <(library_packages)
stamp=$sysroot/packages.txt
[[ -f $stamp && $(<"$stamp") == "${packages[*]}" ]] && exit 0

state=$sysroot/apt
mkdir -p "$state/lists/partial" "$state/archives/partial"
: >"$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}"
for package in "$state"/archives/*.deb; do dpkg -x "$package" "$sysroot"; done

# A link to an absolute path would lead out of the folder, to the machine's own file.
find "$sysroot" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfnr "$sysroot$(readlink "$link")" "$link"
done
# So would the path by which LLVM's CMake package names a library.
sed -i "s|;/usr/lib/|;$sysroot/usr/lib/|g" "$sysroot"/usr/lib/llvm-*/lib/cmake/llvm/LLVMExports.cmake
echo "${packages[*]}" >"$stamp"
