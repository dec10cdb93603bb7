#!/usr/bin/env bash
# Runs libFuzzer on each parser. Inputs that fail are left in build-address/fuzz.
#
#   tools/fuzz_parsers/run.sh [SECONDS [PARSER...]]    by default ten minutes on each
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD seconds=${1:-600} parsers=("${@:2}")
((${#parsers[@]})) || parsers=(script evaluate graph kernel plan npy npz safetensors shards png jpeg wav csv columns mtx idx)
source tools/setup.sh

configure_sanitized address
cmake --build build-address --target fuzz-parsers tfc_cli
mkdir -p build-address/fuzz
cd build-address/fuzz

# Puts some valid inputs into the parser's folder.
seed() {
  local entry
  case $1 in
    script | evaluate) cat "$root"/tests/{script,cases}/*.tfc "$root"/tests/script/*.txt | awk -v RS= '{ print > ("'"$1"'/seed" NR) }' ;;
    graph | kernel | plan)
      for entry in predict step pick positives; do
        ../tfc compile "$root/tests/embedding/model.tfc" --entry $entry --emit "$1" | awk -v RS= 'NR == 1' >"$1/$entry"
      done
      ;;
    npz | safetensors) ../tfc run -e "save('$1/seed.$1', {'a': ones([2, 3]), 'b': arange(2) > 0})" ;;
    mtx)
      printf '%s\n' '%%MatrixMarket matrix coordinate complex hermitian' '2 2 2' '1 1 4 0' '2 1 1.5 -2' >mtx/sparse
      printf '%s\n' '%%MatrixMarket matrix array integer skew-symmetric' '% a comment' '3 3' 1 2 3 >mtx/dense
      ;;
    columns) cp "$root"/tests/cases/tables/*.csv columns ;;
    jpeg) cp "$root"/tools/fuzz_parsers/seeds/*.jpg jpeg ;;
    wav) printf 'RIFF(\0\0\0WAVEfmt \20\0\0\0\1\0\1\0@\37\0\0\200>\0\0\2\0\20\0data\4\0\0\0abcd' >wav/seed ;;
    shards) echo '{"metadata": {"total_size": 8}, "weight_map": {"a": "1.safetensors"}}' >shards/seed ;;
    idx) printf '\0\0\10\2\0\0\0\1\0\0\0\2ab' | tee idx/seed | gzip >idx/seed.gz ;;
    *) ../tfc run -e "save('$1/seed.$1', eye(3))" ;;
  esac
}

for parser in "${parsers[@]}"; do
  mkdir -p "$parser"
  seed "$parser"
  # A script may ask for any amount of time and memory. Its text is kept for messages, which looks like a leak.
  tolerant=$([[ $parser == evaluate ]] && echo 1 || echo 0)
  TFC_PARSER=$parser ../fuzz-parsers "$parser" -max_total_time="$seconds" -max_len=8192 -timeout=10 -fork=1 -detect_leaks=0 \
    -ignore_timeouts="$tolerant" -ignore_ooms="$tolerant" -artifact_prefix="$parser-" 2>&1 | tail -n 30
done
