# shellcheck shell=bash
# Shared by the scripts, which run from the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TIMEFORMAT="%0R s (processor: %0U s and %0S s in the system)"

# packages_of GROUP...: prints the packages in those groups of scripts/packages.txt.
packages_of() {
  local group
  for group; do sed -n "s/^$group //p" scripts/packages.txt; done
}

is_installed() {
  [[ $(dpkg-query -W -f '${Status}' "$1" 2>/dev/null) == *'ok installed'* ]]
}

# install_packages GROUP...: installs what is missing of those groups, and never removes a package.
install_packages() {
  local package luajit=luajit missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: install the equivalents of scripts/packages.txt yourself." >&2
    return
  fi
  # OpenResty's LuaJIT, which nginx's Lua module needs, conflicts with the other. Either will do.
  if is_installed libluajit2-5.1-2; then luajit=luajit2; fi
  for package in $(packages_of "$@"); do
    package=${package/luajit/$luajit}
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null || {
    echo "To see what is in the way: apt-get install --simulate ${missing[*]}" >&2
    return 1
  }
}

# unpack_packages GROUP [APT OPTION]...: unpacks a group, and what this machine lacks for it, into
# build/GROUP/root. Nothing is installed or started.
unpack_packages() {
  local folder=$PWD/build/$1 packages archive
  read -ra packages < <(packages_of "$1" | xargs)
  shift
  [[ $(cat "$folder/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  echo "Unpacking ${packages[*]}"
  rm -rf "$folder/root" "$folder/apt"
  mkdir -p "$folder"/apt/{lists,archives}/partial
  local apt=(apt-get -qq -o Dir::State::lists="$folder/apt/lists" -o Dir::Cache="$folder/apt"
    -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --reinstall --no-install-recommends "${packages[@]}"
  for archive in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$archive" "$folder/root"; done
  rm -rf "$folder/apt"
  echo "${packages[*]}" >"$folder/packages"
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

# use_hosts: puts private copies of nginx, Neovim and LÖVE first on the PATH.
use_hosts() {
  unpack_packages hosts
  local usr=$PWD/build/hosts/root/usr libraries
  libraries=$usr/lib/$(g++ -print-multiarch)
  ln -sf "$usr"/bin/love-[0-9]* "$usr/bin/love"
  export PATH=$usr/sbin:$usr/bin:$PATH LD_LIBRARY_PATH=$libraries:$libraries/pulseaudio
  export LUA_PATH="$usr/share/lua/5.1/?.lua;${LUA_PATH:-;}" VIMRUNTIME=$usr/share/nvim/runtime
  export LUMAT_NGINX_MODULES=$usr/lib/nginx/modules LUMAT_PTHREADS_BLAS=$libraries/openblas-pthread
}

# use_python PACKAGE...: puts first on the PATH a Python that has those packages from PyPI.
use_python() {
  [[ -x build/python/bin/pip ]] || { install_packages python && python3 -m venv build/python; }
  build/python/bin/pip install --quiet "$@"
  PATH=$PWD/build/python/bin:$PATH
}

# queue COMMAND...: starts the command in the background once fewer jobs run than there are cores.
queue() {
  while (($(jobs -pr | wc -l) >= $(nproc))); do wait -n || true; done
  "$@" &
}

# run_specs TITLE [COMMAND PREFIX]... -- [BUSTED OPTION]...: prints the failures and a line of
# counts. The whole output is in build/logs/TITLE.tap.
run_specs() {
  local title=$1 prefix=() status=0 took
  local log=build/logs/$title.tap
  shift
  while [[ $1 != -- ]]; do prefix+=("$1") && shift; done
  shift
  mkdir -p build/logs
  took=$({ time "${prefix[@]}" luajit "$(command -v busted)" --output=TAP "$@" &>"$log"; } 2>&1) ||
    status=$?
  if ((status != 0)) && ! grep -q '^not ok' "$log" || ! grep -q '^1\.\.[1-9]' "$log"; then
    echo "not ok - the run broke off or found no specs (exit status $status)" >>"$log"
  fi
  if grep -q '^not ok' "$log"; then grep -v '^ok' "$log" | head -n 100 || true; fi
  echo "$title, in $took: $(count_specs "$log")"
}

# count_specs LOG...: prints "N passed, N failed", and fails if any did.
count_specs() {
  awk '/^ok/ && !/# SKIP/ { passed++ } /^not ok/ { failed++ }
       END { printf "%d passed, %d failed\n", passed, failed; exit failed > 0 }' "$@"
}
