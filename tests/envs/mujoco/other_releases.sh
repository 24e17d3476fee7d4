#!/usr/bin/env bash
# Runs the MuJoCo tests on an older release, which goes into a folder of its own, ahead of the
# installed one. Arguments replace the choice of releases.
set -euo pipefail
cd "$(dirname "$0")/../../.."
(($#)) || set -- 3.3.7
names="Ant-v Cheetah Hopper Humanoid Inverted Pusher Reacher Swimmer Walker2d"

for release; do
    folder=$PWD/build/mujoco-$release
    [ -d "$folder" ] || python -m pip --disable-pip-version-check install --quiet --no-deps \
        --only-binary :all: --target "$folder" "mujoco==$release"
    export PYTHONPATH=$folder
    python -c 'import mujoco, sys; assert mujoco.__version__ == sys.argv[1]' "$release"
    python -m pytest -q tests/envs/mujoco tests/envs/test_oracle.py \
        -k "test_mujoco or (bit_for_bit and (${names// / or }))"
done
