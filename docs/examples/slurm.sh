#!/bin/bash
# Starts Ray on every node of a SLURM job, then runs a program that calls shmvec.ray.make_vec:
#
#     sbatch --nodes=4 docs/examples/slurm.sh train.py --its-arguments
#
# Submit it from an environment that has shmvec[ray] and that all nodes can see. Whoever reaches
# Ray's ports can run code as you: on a shared network, turn on Ray's token authentication.
# This script has not been run on SLURM.
#
#SBATCH --job-name=shmvec
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
set -euo pipefail

# SLURM runs this script on the job's first node, which becomes Ray's head.
head=$SLURMD_NODENAME
port=$((20000 + SLURM_JOB_ID % 10000))
export RAY_ADDRESS=$head:$port RAY_USAGE_STATS_ENABLED=0

# These steps last until the script ends, and then SLURM stops them.
step=(srun --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")
start=(ray start --block --num-cpus="$SLURM_CPUS_PER_TASK")
"${step[@]}" --nodes=1 --nodelist="$head" \
    "${start[@]}" --head --port="$port" --include-dashboard=false &
timeout 300 bash -c 'until ray status >/dev/null 2>&1; do sleep 2; done'
if ((SLURM_JOB_NUM_NODES > 1)); then
    "${step[@]}" --nodes=$((SLURM_JOB_NUM_NODES - 1)) --exclude="$head" \
        "${start[@]}" --address="$RAY_ADDRESS" &
fi

# The default number of shards is that of the nodes that have joined, so wait for them all.
timeout 300 python - <<'PYTHON'
import os
import time

import ray

ray.init()
while sum(node["Alive"] for node in ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)
PYTHON

python "$@"
