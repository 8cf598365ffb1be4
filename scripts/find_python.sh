#!/usr/bin/env bash
# usage: find_python.sh VERSION...
# Prints the path of a Python of the first of those versions that PATH or pyenv has, or fails.
for version in "$@"; do
  # A program of the right name may be only pyenv's stand-in for a version that is not selected.
  while read -r python; do
    "$python" -c 'import sys; print(sys.executable)' 2>/dev/null && exit
  done < <(type -aP "python$version"; pyenv whence --path "python$version" 2>/dev/null)
done
exit 1
