#!/usr/bin/env bash
# Runs the demo as a user would: demo_test.sh PROGRAM
set -euo pipefail
work=$(mktemp -d)
trap 'chmod -R u+rwx "$work"; rm -rf "$work"' EXIT
demo=("$1")
# Root reads anything, unless it gives up that power.
((EUID != 0)) || demo=(setpriv --bounding-set=-dac_override,-dac_read_search "$1")

fail() { echo "FAILED: $*" >&2; cat "$work/out" "$work/err" >&2; exit 1; }

# check STATUS TEXT: about the run that has just ended with $status.
check() {
  ((status == $1)) || fail "exit status $status, not $1"
  grep -qF -- "$2" "$work/out" "$work/err" || fail "no mention of: $2"
}
run() { status=0; "${demo[@]}" "$@" >"$work/out" 2>"$work/err" || status=$?; }

tree=$work/tree
mkdir -p "$tree/a b/empty"
cp -r "$(dirname "$0")/../../include" "$tree"
: >"$tree/nothing"
printf 'no newline' >"$tree/a b/"$'odd\nname'
seq 100000 >"$tree/several pieces"
head -c 65536 "$tree/several pieces" >"$tree/exactly one piece"
ln -s .. "$tree/a b/loop"
ln -s missing "$tree/dangling"
mkfifo "$tree/pipe"

run "$tree"
read -r lines bytes < <(find "$tree" -type f -exec cat {} + | wc -lc)
files=$(find "$tree" -type f -printf x | wc -c)
check 0 throughput
[[ $(head -3 "$work/out" | xargs) == "files $files bytes $bytes lines $lines" ]] ||
  fail "find and wc say $files files, $bytes bytes, $lines lines"

run "$work/missing"
check 1 "cannot open folder '$work/missing'"
run
check 2 usage

chmod 0 "$tree/several pieces"
run "$tree"
check 1 "cannot read '$tree/several pieces': Permission denied"
chmod 644 "$tree/several pieces"
chmod 0 "$tree/a b"
run "$tree"
check 1 "cannot open folder '$tree/a b': Permission denied"

# Ctrl-C, once it is well into a file that would take it many minutes. The file takes no space.
mkdir "$work/huge"
truncate -s 1T "$work/huge/hole"
set -m  # Or the job would ignore SIGINT.
"$1" "$work/huge" >"$work/out" 2>"$work/err" &
until [[ -n $(find "/proc/$!/fd" -lname '*/hole' 2>/dev/null) ]]; do kill -0 $!; sleep 0.01; done
kill -INT $!
status=0
wait $! || status=$?
check 130 "the totals are partial"
