#!/usr/bin/env bash
# Runs the hand-off under ThreadSanitizer, then the Python tests on a build with AddressSanitizer
# and UBSan. Arguments replace the choice of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
out=$PWD/build/sanitize
mkdir -p "$out"

# Older ThreadSanitizers cannot cope with the address randomisation of newer Linux.
plainly=(setarch "$(uname -m)" --addr-no-randomize)
"${plainly[@]}" true 2>/dev/null || plainly=()
drive() {
    gcc -std=gnu11 -O1 -g -fsanitize=thread -Icsrc -Icsrc/runtime "${@}" csrc/runtime/os.c \
        tests/native/handoff_driver.c -lrt -o "$out/handoff_driver"
    TSAN_OPTIONS=halt_on_error=1 "${plainly[@]}" "$out/handoff_driver"
}
drive csrc/runtime/handoff.c

# The check can fail: a relaxed store of `done`, which x86 forgives and ARM does not, is caught.
sed -E 's/atomic_store\((&own->done, .*)\);/atomic_store_explicit(\1, memory_order_relaxed);/' \
    csrc/runtime/handoff.c >"$out/relaxed.c"
drive "$out/relaxed.c" &>"$out/relaxed.log" || true
grep -m1 "ThreadSanitizer: data race" "$out/relaxed.log" | sed 's/.*/A relaxed store is caught./'

cmake -S csrc -B "$out" -G Ninja -DSHMVEC_SANITIZE=address,undefined -DCMAKE_C_COMPILER=gcc \
    -DCMAKE_C_FLAGS_RELEASE=-O1 -DPython_EXECUTABLE="$(command -v python)" >/dev/null
cmake --build "$out" -- --quiet

# A copy of the checkout with these libraries in it, so that subprocesses get them too.
tree=$out/tree
rm -rf "$tree" && mkdir "$tree"
cp -r shmvec tests csrc docs bench pyproject.toml README.md "$tree"
cmake --install "$out" --prefix "$tree" >/dev/null
mkdir "$tree/site"
cat >"$tree/site/sitecustomize.py" <<'PYTHON'
import sys

# An editable install's import hook would come before the path.
sys.meta_path[:] = [hook for hook in sys.meta_path if "editable" not in type(hook).__module__]
PYTHON
cd "$tree"

# Python is not instrumented, so the runtime is preloaded; Box2D throws C++ exceptions through it.
export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
export ASAN_OPTIONS="detect_leaks=0:handle_segv=0:log_path=$tree/finding"
export UBSAN_OPTIONS="print_stacktrace=1:log_path=$tree/finding" PYTHONPATH=$tree:$tree/site
python -c 'import shmvec._binding as own, sys; assert own.__file__.startswith(sys.argv[1])' "$tree"

# Between them, these reach all of the runtime and every kernel, in each instruction set.
(($#)) || set -- tests/envs tests/backends/kernel/snapshots tests/faults/test_{restarts,hangs}.py \
    tests/backends/python/test_usual_steps.py tests/agents/test_particles.py::test_episodes_agree
status=0
python -m pytest -q -p no:cacheprovider --timeout 600 ${PARALLEL-} "$@" || status=$?
if compgen -G "finding.*" >/dev/null; then # a worker's too, which a restart would hide
    cat finding.*
    exit 1
fi
exit $status
