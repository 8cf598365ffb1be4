#!/usr/bin/env bash
# Builds a wheel that needs only the libraries that every Linux has, in the folder that the first
# argument names. The other arguments are for pip. LLVM is linked statically, and auditwheel copies
# in isl, GMP and zstd. GMP has to stay a shared library: its licence lets users replace it.
# MPI stays outside, since it has to be that of the machine's mpirun.
set -euo pipefail
output=$(realpath "$1")
shift
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The terms of each library that ends up in the wheel, and the licences that those terms cite.
notices=$scratch/notices
mkdir "$notices"
for package in libcli11-dev libflatbuffers-dev libfmt-dev libgmp-dev libisl-dev liblld-22-dev \
  libprotozero-dev libxxhash-dev libzstd-dev llvm-22-dev nlohmann-json3-dev; do
  cp "/usr/share/doc/$package/copyright" "$notices/${package%-dev}"
done
cp /usr/share/common-licenses/{Apache-2.0,GPL-2,GPL-3,LGPL-3} "$notices"
cp .venv/lib/python*/site-packages/nanobind-*.dist-info/licenses/LICENSE "$notices/nanobind"

python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
  --wheel-dir "$scratch" --config-settings=cmake.define.TENON_NOTICES="$notices" "$@" .
python -m auditwheel repair --exclude "libmpi.so*" --wheel-dir "$output" "$scratch"/*.whl
