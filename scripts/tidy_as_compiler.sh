#!/usr/bin/env bash
# clang-tidy with a compiler's command line, for tidy.py. It lists the files that it read, and writes
# an object only if it finds nothing.
set -euo pipefail
flags=()
while [ $# -gt 0 ]; do
  case $1 in
    -o) object=$2 && shift ;;
    -MF) flags+=("-Wp,-MD,$2") && shift ;; # clang-tidy drops the usual spelling
    -c | -MD) ;;
    *.cpp) source=$1 ;;
    *) flags+=("$1") ;;
  esac
  shift
done
clang-tidy-22 --quiet "$source" -- "${flags[@]}" >&2
echo "no findings" >"$object"
