#!/usr/bin/env bash
# usage: build_wheel.sh FOLDER [PIP_ARGUMENT...]
# Builds a wheel with .venv's Python. If that is 3.11, it builds another for the stable ABI of 3.12
# and later, with ABI3_PYTHON or any such Python that it finds.
#
# They need only the libraries that every Linux has. LLVM is linked statically, and auditwheel copies
# in isl, GMP and zstd. GMP has to stay a shared library: its licence lets users replace it.
# MPI stays outside, since it has to be that of the machine's mpirun.
set -euo pipefail
output=$(realpath "$1")
pip_arguments=("${@:2}")
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

# Two runs at once, as the tests make, would share their build folders.
exec 9<.
flock 9

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The terms of each library that ends up in the wheel, and the licences that those terms cite.
notices=$scratch/notices
mkdir "$notices"
for package in libcli11-dev libflatbuffers-dev libfmt-dev libgmp-dev libisl-dev liblld-22-dev \
  libprotozero-dev libxxhash-dev libzstd-dev llvm-22-dev nlohmann-json3-dev rapidjson-dev; do
  cp "/usr/share/doc/$package/copyright" "$notices/${package%-dev}"
done
cp /usr/share/common-licenses/{Apache-2.0,GPL-2,GPL-3,LGPL-3} "$notices"
cp .venv/lib/python*/site-packages/nanobind-*.dist-info/licenses/LICENSE "$notices/nanobind"

export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

build_with() {
  "$1" -m pip wheel --no-deps --no-build-isolation --wheel-dir "$scratch" \
    --config-settings=cmake.define.TENON_NOTICES="$notices" "${pip_arguments[@]}" .
  python -m auditwheel repair --exclude "libmpi.so*" --wheel-dir "$output" "$scratch"/*.whl
  rm "$scratch"/*.whl
}

has_stable_abi() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 12))'; }

if [ -n "${ABI3_PYTHON-}" ] && ! has_stable_abi "$ABI3_PYTHON"; then
  echo "error: ABI3_PYTHON is $ABI3_PYTHON, which is not Python 3.12 or later" >&2
  exit 1
fi

build_with python
if has_stable_abi python; then exit; fi
if ! newer=${ABI3_PYTHON:-$(scripts/find_python.sh 3.{12..19})}; then
  echo "This wheel is for Python 3.11 only. For the one that serves 3.12 and later, put such a" \
    "Python on PATH, or name it: make wheel ABI3_PYTHON=FILE"
  exit
fi

# pip's own build environment has a new path each time, which would keep ccache from helping.
tools=build/wheel-tools-$("$newer" -c 'import sys; print(sys.implementation.cache_tag)')
[ -x "$tools/bin/python" ] && [ -e "$tools/bin/pip" ] || "$newer" -m venv --clear "$tools"
"$tools/bin/python" -m pip install --constraint scripts/requirements.txt \
  nanobind numpy scikit_build_core
build_with "$tools/bin/python"
