#!/usr/bin/env bash
# Builds all the C for aarch64, and runs the hand-off and the kernels under qemu-user.
set -euo pipefail
cd "$(dirname "$0")/../.."
out=build/aarch64 compiler=aarch64-linux-gnu-gcc
emulate=(qemu-aarch64 -L /usr/aarch64-linux-gnu)

cmake -S csrc -B $out -G Ninja -DSHMVEC_WERROR=ON -DCMAKE_C_COMPILER=$compiler \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 >/dev/null
cmake --build $out -- --quiet
for driver in handoff_driver kernel_driver; do
    $compiler -std=gnu11 -O2 -Wall -Wextra -Werror -Icsrc -Icsrc/include tests/native/$driver.c \
        -L$out -lshmvec_runtime -Wl,-rpath,"$PWD/$out" -lm -ldl -pthread -o $out/$driver
done

"${emulate[@]}" $out/handoff_driver
python tests/native/compare_kernels.py "${emulate[@]}" $out/kernel_driver $out/libkernels_baseline.so
