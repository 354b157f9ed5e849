# Sourced by the other scripts. It moves to the checkout's root, so they work from any directory.
# shellcheck shell=bash

set -euo pipefail
CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

export TURNOUT_BUILD_DIR=${TURNOUT_BUILD_DIR:-build}
# Outside the checkout, so that a fresh clone finds it warm.
dev_cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/turnout-dev
# With paths relative to the checkout, clones in different folders share ccache's entries.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
# ccache keeps no file that was compiled with a precompiled header, or from a unit that CMake has just written, without these.
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
export PYTHONPYCACHEPREFIX=$dev_cache/pycache

llvm=22

# Each entry is DEBIAN_PACKAGE=SIGN, the sign being a program or a header that shows it to be there.
# Asking for the sign and not for the package works on any system, and accepts other providers.
# shellcheck disable=SC2034
build_packages=(
  'g++=g++' cmake=cmake ninja-build=ninja pkgconf=pkg-config ccache=ccache
  libcld2-dev=cld2/public/compact_lang_det.h
  libcli11-dev=CLI/CLI.hpp
  libcurl4-openssl-dev=curl/curl.h
  libeigen3-dev=eigen3/Eigen/Core
  libexpat1-dev=expat.h
  libfmt-dev=fmt/format.h
  libicu-dev=unicode/ucsdet.h
  liblbfgspp-dev=LBFGS.h
  libpcre2-dev=pcre2.h
  libsimdjson-dev=simdjson.h
  libssl-dev=openssl/evp.h
  libutf8proc-dev=utf8proc.h
  libxxhash-dev=xxhash.h
  libyaml-cpp-dev=yaml-cpp/parser.h
  libzip-dev=zip.h
  nlohmann-json3-dev=nlohmann/json.hpp
  zlib1g-dev=zlib.h
  ca-certificates=:certificates
)
# shellcheck disable=SC2034
server_packages=(
  libboost1.81-dev=boost/beast.hpp
  libpq-dev=postgresql/libpq-fe.h
  libprotozero-dev=protozero/pbf_writer.hpp
  libre2-dev=re2/re2.h
  libsqlite3-dev=sqlite3.h
  libzstd-dev=zstd.h
  prometheus-cpp-dev=prometheus/registry.h
)
# shellcheck disable=SC2034
test_packages=(
  libgtest-dev=gtest/gtest.h
  libgmock-dev=gmock/gmock.h
  librapidcheck-dev=rapidcheck.h
  libsimde-dev=simde/x86/avx2.h
)

say() { printf '%s\n' "$*" >&2; }

die() {
  say "$*"
  exit 1
}

is_present() {
  local prefix prefixes
  case $1 in
    :certificates) [[ -s /etc/ssl/certs/ca-certificates.crt || -s /etc/pki/tls/certs/ca-bundle.crt || -s /etc/ssl/cert.pem ]] ;;
    :venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    :python-headers) [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ;;
    :postgres) is_present initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ;;
    */* | *.h)
      IFS=: read -ra prefixes <<<"/usr:/usr/local:${CMAKE_PREFIX_PATH:-}"
      for prefix in "${prefixes[@]}"; do
        [[ -e $prefix/include/$1 || -e $prefix/include/$(uname -m)-linux-gnu/$1 ]] && return
      done
      false
      ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
  grep -qsx 'ID=debian' /etc/os-release || return
  if ((EUID != 0)); then
    is_present sudo || return
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  # One broken source makes the update fail, though Debian's own lists have arrived.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-remove --no-install-recommends "$@" >&2
}

# need PACKAGE=SIGN...: installs what is missing, or else names it. It does not fail, because CMake may find
# a library where is_present does not look.
need() {
  local entry missing=()
  for entry in "$@"; do
    is_present "${entry#*=}" || missing+=("${entry%%=*}")
  done
  ((${#missing[@]} > 0)) || return 0
  apt_install "${missing[@]}" && return
  say "Missing, by their Debian names: ${missing[*]}"
  say "They could not be installed here, which takes Debian and root or sudo. Trying without them."
}

# Debian keeps the server's programs off the path.
need_postgres() {
  local folder
  need python3=python3 postgresql=:postgres
  for folder in /usr/lib/postgresql/*/bin; do PATH+=:$folder; done
}

# Sets TURNOUT to the built program.
require_program() {
  [[ -x $TURNOUT_BUILD_DIR/turnout ]] || die "There is no $TURNOUT_BUILD_DIR/turnout; run scripts/build first."
  TURNOUT=$(realpath "$TURNOUT_BUILD_DIR")/turnout
  export TURNOUT
}

# step NAME COMMAND...
step() {
  local name=$1 start=$SECONDS
  shift
  say "== $name"
  "$@" || die "== $name failed"
  say "== $name took $((SECONDS - start)) s"
}

# One job for each core and each 1.5 GB of memory, within the cgroup's limits.
job_count() {
  local jobs memory_kb limit period
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL:-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  jobs=$(getconf _NPROCESSORS_ONLN)
  is_present nproc && jobs=$(nproc)
  if read -r limit period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $limit != max ]]; then
    limit=$(((limit + period - 1) / period))
    jobs=$((limit < jobs ? limit : jobs))
  fi
  memory_kb=$(sed -n 's/^MemAvailable: *\([0-9]*\) kB/\1/p' /proc/meminfo 2>/dev/null) || true
  memory_kb=${memory_kb:-4000000}
  if read -r limit 2>/dev/null </sys/fs/cgroup/memory.max && [[ $limit != max ]]; then
    memory_kb=$((limit / 1024 < memory_kb ? limit / 1024 : memory_kb))
  fi
  limit=$((memory_kb / 1500000))
  jobs=$((limit < jobs ? limit : jobs))
  echo $((jobs > 1 ? jobs : 1))
}

# configure FOLDER CMAKE_OPTION...
configure() {
  # The variable, unlike -G, leaves a folder that was made with another generator usable.
  is_present ninja && export CMAKE_GENERATOR=Ninja
  cmake -S . -B "$@" --log-level=WARNING >&2 ||
    die "CMake could not configure the build. Install what is named above, then run this again."
}

# configure_sanitized FOLDER SANITIZERS CMAKE_OPTION...: clang instruments the code in half of GCC's time.
configure_sanitized() {
  need "clang-$llvm=clang++-$llvm" "libclang-rt-$llvm-dev=../lib/llvm-$llvm/lib/clang/$llvm/lib/linux" \
    "llvm-$llvm=llvm-symbolizer-$llvm"
  configure "$1" -DTURNOUT_TESTS=ON -DTURNOUT_SANITIZE="$2" -DCMAKE_CXX_COMPILER="clang++-$llvm" \
    -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only "${@:3}"
}

# run_tests FOLDER CTEST_OPTION...
run_tests() {
  scripts/with-postgres ctest --test-dir "$1" --parallel "$(job_count)" --no-tests=error --output-on-failure \
    --progress "${@:2}"
}

# make_venv REQUIREMENTS...: prints the folder of a Python environment with those files' packages.
make_venv() {
  local file venv arguments=()
  need python3-venv=:venv ca-certificates=:certificates
  venv=$dev_cache/venv-$({ python3 -VV && cat "$@"; } | sha256sum | cut -c1-16)
  if [[ ! -e $venv/complete || ! -x $venv/bin/python ]]; then
    say "Making a Python environment for $* in $venv"
    for file in "$@"; do arguments+=(-r "$file"); done
    python3 -m venv --clear "$venv" >&2 || die "Could not make a Python environment."
    "$venv/bin/pip" install --quiet --no-compile "${arguments[@]}" >&2 || die "Could not install the packages of $*."
    touch "$venv/complete"
  fi
  echo "$venv"
}

# The one environment of the linters, the tests and the packages' checks.
dev_venv() { make_venv scripts/dev-requirements.txt scripts/package-requirements.txt; }

# Prints the prefix of conda-forge's llama.cpp, which it installs if need be.
llama_prefix() {
  local version=9222 prefix
  prefix=$dev_cache/llama-$version
  if [[ ! -e $prefix/complete ]]; then
    is_present micromamba || die "This takes llama.cpp. Install micromamba to have it fetched, or set llama_ROOT to its prefix."
    say "Installing llama.cpp $version from conda-forge in $prefix"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "llama.cpp=$version=cpu*" >&2 || die "Could not install llama.cpp; set llama_ROOT to a prefix that has it."
    touch "$prefix/complete"
  fi
  echo "$prefix"
}
