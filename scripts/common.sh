# shellcheck shell=bash
# Shared by the scripts, which run from the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# install_packages GROUP...: installs what is missing of those groups of scripts/packages.txt.
install_packages() {
  local group package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: install the equivalents of scripts/packages.txt yourself." >&2
    return
  fi
  for group; do
    # shellcheck disable=SC2013 # the words are wanted
    for package in $(sed -n "s/^$group //p" scripts/packages.txt); do
      dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing+=("$package")
    done
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build NAME [CMAKE OPTION]...: builds in build/NAME, and installs into build/NAME/prefix.
build() {
  local folder=build/$1
  shift
  mkdir -p "$folder"
  cmake -S . -B "$folder" -G Ninja "$@" >"$folder/configure.log"
  sed -n 's/^-- lumat: //p' "$folder/configure.log"
  cmake --build "$folder" --parallel "$(nproc)"
  rm -rf "$folder/prefix"
  cmake --install "$folder" --prefix "$folder/prefix" >/dev/null
}

# use_build NAME: makes require "lumat" and the specs find that build.
use_build() {
  local prefix=$PWD/build/$1/prefix
  export LUA_PATH="$prefix/share/lua/5.1/?.lua;$prefix/share/lua/5.1/?/init.lua;${LUA_PATH:-;}"
  export LUA_CPATH="$prefix/lib/lua/5.1/?.so;${LUA_CPATH:-;}"
  export LUMAT_EMBED=$PWD/build/$1/examples/embed/embed
}

# use_python PACKAGE...: puts first on the PATH a Python that has those packages from PyPI.
use_python() {
  [[ -x build/python/bin/pip ]] || { install_packages python && python3 -m venv build/python; }
  build/python/bin/pip install --quiet "$@"
  PATH=$PWD/build/python/bin:$PATH
}

# run_specs TITLE [COMMAND PREFIX]... -- [BUSTED OPTION]...: prints the failures and a line of
# counts. The whole output is in build/logs/TITLE.tap.
run_specs() {
  local title=$1 prefix=() status=0 start=$SECONDS
  local log=build/logs/$title.tap
  shift
  while [[ $1 != -- ]]; do prefix+=("$1") && shift; done
  shift
  mkdir -p build/logs
  "${prefix[@]}" luajit "$(command -v busted)" --output=TAP "$@" >"$log" 2>&1 || status=$?
  if ((status != 0)) && ! grep -q '^not ok' "$log" || ! grep -q '^1\.\.[1-9]' "$log"; then
    echo "not ok - the run broke off or found no specs (exit status $status)" >>"$log"
  fi
  if grep -q '^not ok' "$log"; then grep -v '^ok' "$log" | head -n 100 || true; fi
  echo "$title, in $((SECONDS - start)) s: $(count_specs "$log")"
}

# count_specs LOG...: prints "N passed, N failed", and fails if any did.
count_specs() {
  awk '/^ok/ && !/# SKIP/ { passed++ } /^not ok/ { failed++ }
       END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 }' "$@"
}
