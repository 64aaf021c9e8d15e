#!/usr/bin/env bash
# Usage: python.sh ENVIRONMENT [ARGUMENT...]
# Runs the Python of ENVIRONMENT.yml, which is installed beside the toolchain on first use.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
source "$here/../../third_party/toolchain/install.sh"

prefix=$cache/$1-$(sha256sum <"$here/$1.yml" | cut -c1-12)
install "$(realpath --relative-to="$pins" "$here")/$1" "$prefix"
exec "$prefix/bin/python" "${@:2}"
