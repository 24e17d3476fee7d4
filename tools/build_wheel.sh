#!/usr/bin/env bash
# Builds dist/shmvec-*-manylinux_2_28_*.whl with this machine's compiler, against the headers and
# libraries of glibc 2.28 from conda-forge. The wheel holds no part of glibc: it calls the user's.
set -euo pipefail
cd "$(dirname "$0")/.."
machine=$(uname -m)
prefix=$PWD/build/glibc-2.28
sysroot=$prefix/$machine-conda-linux-gnu/sysroot

if [ ! -e "$sysroot/usr/include/math.h" ]; then
    command -v micromamba >/dev/null || { echo "A wheel needs micromamba on the PATH." >&2; exit 1; }
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        "sysroot_linux-${machine/x86_64/64}=2.28"
fi

# Debian's gcc would look in its own folders first, and its Python has a header in /usr/include.
export CFLAGS="--sysroot='$sysroot' -idirafter /usr/include"
export LDFLAGS="-B'$sysroot/usr/lib64' -L'$sysroot/lib64' -L'$sysroot/usr/lib64'"
rm -rf build/wheel dist/shmvec-*.whl
SKBUILD_BUILD_DIR=build/wheel python -m build --quiet --wheel --outdir build/wheel
python -m auditwheel repair --plat "manylinux_2_28_$machine" --only-plat --wheel-dir dist \
    build/wheel/shmvec-*.whl
