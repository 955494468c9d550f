# What the packaging scripts share: a scratch folder, reporting, and sluice as others get it.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
here=$root/tests/packaging
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset CXXFLAGS LD_LIBRARY_PATH "${!GIT_@}"

fail() { echo "${0##*/}: $*" >&2; exit 1; }

quietly() {
  local log
  log=$("$@" 2>&1) || { echo "$log" >&2; fail "failed: $*"; }
}

# fails_with STATUS TEXT COMMAND...: the command ends with that status, and has printed the text.
fails_with() {
  local expected=$1 text=$2 status=0
  shift 2
  printed=$("$@" 2>&1) || status=$?
  [[ $status == "$expected" && $printed == *"$text"* ]] ||
    fail "expected status $expected and '$text' from $*, got $status and: $printed"
}

# Commits the tree as it is now to a repository of its own, $work/sluice.git.
snapshot() {
  local git=(git --git-dir="$work/sluice.git" --work-tree="$root")
  git -c init.defaultBranch=main init -q --bare "$work/sluice.git"
  "${git[@]}" add -A "$root"
  "${git[@]}" -c user.name=test -c user.email= -c commit.gpgSign=false commit -qnm snapshot
}

# use_build FOLDER: sets `cflags` and `libs` for the libraries in a meson build folder.
use_build() {
  local build
  build=$(realpath "$1")
  read -ra cflags < <(PKG_CONFIG_PATH=$build/meson-uninstalled pkg-config --cflags sluice-records)
  read -ra libs < <(PKG_CONFIG_PATH=$build/meson-uninstalled pkg-config --libs sluice-records)
  cflags+=(-std=c++20 -Wall -Wextra -Werror)
  libs+=("-Wl,-rpath,$build/src:$build/src/records")
}

# in_parallel FUNCTION ARGUMENT...: calls it with each argument, as many at once as there are cores.
in_parallel() {
  local function=$1 argument running=() failed=0
  shift
  for argument; do
    if ((${#running[@]} >= $(nproc))); then
      wait "${running[0]}" || failed=1
      running=("${running[@]:1}")
    fi
    "$function" "$argument" &
    running+=($!)
  done
  for argument in "${running[@]}"; do wait "$argument" || failed=1; done
  return $failed
}
