#!/usr/bin/env bash
# usage: install.sh GROUP...
# Installs what this machine lacks of those groups of packages: Debian's into the system, and
# Python's into .venv. When nothing is missing it is quick and silent.
set -euo pipefail
cd "$(dirname "$0")/.."
groups=" $* "

# The system's Python comes first, because its headers are the ones that a system package gives.
find_python() { echo "${PYTHON:-$(PATH=/usr/bin:$PATH type -P python3)}"; }

# The lines of these files that are under the heading of a group that was asked for.
wanted() {
  local line group=
  cat "$@" | while read -r line; do
    if [[ $line =~ ^#\ \[(.*)\]$ ]]; then
      group=${BASH_REMATCH[1]}
    elif [[ $line =~ ^[^#] && $groups == *" $group "* ]]; then
      echo "$line"
    fi
  done
}

is_debian_12() {
  (type -P apt-get && . /etc/os-release && [ "$ID ${VERSION_ID-}" = "debian 12" ]) &>/dev/null
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "error: that needs root, and there is no sudo. As root, run: $*" >&2
    exit 1
  fi
}

install_debian_packages() {
  local installed missing
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' |
    sed -n 's/^installed //p')
  missing=$(wanted scripts/debian-packages.txt | cut -d' ' -f1 | grep -vxF "$installed" | xargs) || true
  [ -n "$missing" ] || return 0
  echo "Installing Debian packages with apt-get, as root: $missing"
  # One unreachable source fails the update, though the others may well have all that is needed.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
}

# Whether there is such a program, or such a header or library in a place where the build looks.
has() {
  local llvm_config prefix
  case $1 in
    -) ;;
    cmake) [[ $(cmake --version) =~ \ (3\.(2[5-9]|[3-9][0-9])|[4-9]\.[0-9]+)\. ]] ;;
    ensurepip) "$(find_python)" -c 'import ensurepip' ;;
    Python.h)
      "$(find_python)" -c 'import sys; assert sys.version_info >= (3, 11)' &&
        "$(find_python)" -c 'import sysconfig as s; open(s.get_path("include") + "/Python.h")'
      ;;
    *.a)
      llvm_config=$(type -P llvm-config-22 || type -P llvm-config) &&
        [[ $("$llvm_config" --version) == 22.* && -e $("$llvm_config" --libdir)/$1 ]]
      ;;
    *.h | *.hpp)
      for prefix in /usr /usr/local ${CMAKE_PREFIX_PATH:+${CMAKE_PREFIX_PATH//:/ }}; do
        [ -e "$prefix/include/$1" ] && return
        compgen -G "$prefix/include/*-linux-*/$1" && return
      done
      false
      ;;
    *) type -P "${1%|*}" || type -P "${1#*|}" ;;
  esac
}

# Only Debian 12's names for packages are known, so any other system is left to its owner.
require_system_packages() {
  local package sign description missing=
  while read -r package sign description; do
    has "$sign" &>/dev/null || missing+="  $description (Debian's $package)"$'\n'
  done < <(wanted scripts/debian-packages.txt)
  [ -n "$missing" ] || return 0
  cat >&2 <<END
error: packages are installed for you only on Debian 12. On this system, first install:
$missing
Then run make again. For what is there already, put programs on PATH, the prefix of headers in
CMAKE_PREFIX_PATH, and Python in PYTHON; or skip this check with TENON_SYSTEM_PACKAGES=present.
END
  exit 1
}

pip_install() { .venv/bin/python -m pip install --quiet --disable-pip-version-check "$@"; }

# PyPI's build for Linux needs 4 GB of GPU libraries, which Tenon never uses. torchvision's
# build has to match.
try_torch_for_cpus() {
  local index=${TORCH_INDEX_URL:-https://download.pytorch.org/whl/cpu}
  pip_install --no-deps --retries 1 --timeout 10 --index-url "$index" "$1" &>/dev/null ||
    echo "$index does not give $1, so it comes from pip's own index, with its GPU libraries"
}

install_python_packages() {
  local pins pin site missing=()
  pins=$(wanted scripts/requirements.txt bench/requirements.txt)
  [ -n "$pins" ] || return 0
  exec 9<scripts && flock 9 # one pip at a time
  if ! [ -x .venv/bin/python ] || ! [ -e .venv/bin/pip ]; then
    echo "Creating a Python environment in .venv"
    "$(find_python)" -m venv .venv
  fi
  site=$(echo .venv/lib/python*/site-packages)
  # Lets .venv import the package from the build tree. Being relative, it survives a move.
  echo ../../../../build/python >"$site/tenon.pth"

  for pin in $pins; do
    [ -d "$site/${pin/==/-}.dist-info" ] || [ -d "$site/${pin/==/-}+cpu.dist-info" ] ||
      missing+=("$pin")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing Python packages into .venv: ${missing[*]}"
  for pin in "${missing[@]}"; do
    [[ $pin != torch*==* ]] || try_torch_for_cpus "$pin"
  done
  pip_install --constraint scripts/requirements.txt $pins
}

if [ "${TENON_SYSTEM_PACKAGES-}" != present ]; then
  if is_debian_12; then install_debian_packages; else require_system_packages; fi
fi
install_python_packages
