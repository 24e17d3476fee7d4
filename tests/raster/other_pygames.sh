#!/usr/bin/env bash
# Compares shapes and frames with versions of pygame that draw by older rules. Each goes into a
# folder of its own, ahead of the installed one. Arguments replace the choice of versions.
set -euo pipefail
cd "$(dirname "$0")/../.."
(($#)) || set -- pygame==2.6.1 pygame-ce==2.4.1

for version; do
    folder=$PWD/build/$version
    [ -d "$folder" ] || python -m pip --disable-pip-version-check install --quiet --no-deps \
        --only-binary :all: --target "$folder" "$version"
    # CarRacing's observations are pixels. Its kernel refuses a pygame that draws others.
    PYTHONPATH=$folder python -m pytest -q tests/raster/test_shapes.py tests/envs/test_frames.py \
        -k "not CarRacing and not portable"
done
