#!/usr/bin/env bash
# Checks every interleaving of handoff.pml, then that each broken form of it is caught.
set -euo pipefail
model=$(realpath "$(dirname "$0")/handoff.pml")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# check VERDICT DEFINITION...
check() {
    spin "${@:2}" -a "$model" >/dev/null
    cc -w -DSAFETY -o pan pan.c
    ./pan -m100000 >report || true
    if ! grep -q "$1" report || grep -qE 'too small|out of memory' report; then
        cat report
        echo "Expected \"$1\" with ${*:2}" >&2
        exit 1
    fi
    echo "${*:2}: $1, $(awk '/states, stored/ { print $1 }' report) states"
}

check "errors: 0" -DJOBS=3
check "errors: 0" -DANY
check "errors: 0" -DCONTESTED
check "errors: 0" -DKILL
check "errors: 0" -DKILL -DCONTESTED -DCHANNELS=1 -DJOBS=3

lost_wake_up="pan:1: invalid end state" shared_slot="pan:1: assertion violated"
check "$lost_wake_up" -DBREAK_LOOK
check "$lost_wake_up" -DBREAK_WAKE
check "$lost_wake_up" -DBREAK_BELL
check "$lost_wake_up" -DBREAK_REOPEN -DKILL -DCONTESTED -DCHANNELS=1
check "$shared_slot" -DBREAK_ORDER
check "$shared_slot" -DBREAK_CLAIM -DCONTESTED
