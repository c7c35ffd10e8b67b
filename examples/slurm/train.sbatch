#!/bin/bash
# Trains on all the job's tasks, over as many allocations as it takes. Shortly before the time
# limit it saves a checkpoint and requeues itself; the next allocation may have other nodes.
#
#     sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 train.sbatch --model resnet18 --data DIR
#
# The arguments go to the program, which TRAIN names if it is not on the PATH. CHECKPOINT names
# a file that all nodes see; without it, each job has one of its own in the current folder.
#SBATCH --job-name=train
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# B: sends the warning to this shell alone, which passes it on: srun gives it to every task.
is_warned=false
trap 'is_warned=true; kill -USR1 "$step"' USR1

srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit "${TRAIN:-train}" --mpi --resume \
    --checkpoint "${CHECKPOINT:-train-$SLURM_JOB_ID.safetensors}" "$@" &
step=$!

# A trap ends the wait, but not the step.
wait "$step"
status=$?
while kill -0 "$step" 2>/dev/null; do
    wait "$step"
    status=$?
done

if "$is_warned" && [ "$status" -ne 0 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
