# shellcheck shell=bash
# What the scripts of this folder share. They source it from the repository's root.

# Installs those of the named packages that are missing, on Debian 12 or Ubuntu 24.04.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_build_packages() {
  install_packages clang-19 llvm-19-dev cmake ninja-build pkgconf libfmt-dev libcli11-dev libedit-dev \
    nlohmann-json3-dev libzip-dev zlib1g-dev libzstd-dev libpng-dev libjpeg-dev libsndfile1-dev libcsv-dev \
    libxxhash-dev catch2 dataset-fashion-mnist "$@"
}

# CC and CXX choose another compiler, when build/ is first made.
configure() {
  CC=${CC:-clang-19} CXX=${CXX:-clang++-19} cmake -G Ninja -B build --log-level=WARNING -DCMAKE_UNITY_BUILD=ON "$@"
}

# Makes build-address or build-thread.
configure_sanitized() {
  install_build_packages libclang-rt-19-dev
  configure -B "build-$1" -DTFC_SANITIZE="$1"
  # LLVM's libraries are not instrumented, so the poison that its headers spread would never be cleared.
  export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1 TSAN_OPTIONS=allocator_may_return_null=1:die_after_fork=0
}
