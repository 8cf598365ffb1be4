#!/usr/bin/env bash
# Checks the format, the lint rules and the types of every source file, the quickest checks first.
# clang-tidy reads build/compile_commands.json and the generated headers, so build first. Arguments
# keep clang-tidy to those folders or files.
set -euo pipefail
cd "$(dirname "$0")/.."
set -x

.venv/bin/python -m ruff format --check --quiet
.venv/bin/python -m ruff check --quiet
git ls-files -z '*.c' '*.cpp' '*.h' | xargs -0 clang-format-22 --dry-run --Werror
.venv/bin/python -m mypy
.venv/bin/python scripts/tidy.py "$@"
