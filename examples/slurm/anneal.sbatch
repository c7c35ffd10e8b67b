#!/bin/bash
# Anneals on all the job's tasks, over as many allocations as it takes. Shortly before the time
# limit it saves a checkpoint and requeues itself; the next allocation may have other nodes.
#
#     sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 anneal.sbatch a.npy b.npy
#
# The arguments go to the program, which ANNEAL names if it is not on the PATH. CHECKPOINT names
# a file that all nodes see; without it, each job has one of its own in the current folder.
#SBATCH --job-name=anneal
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# B: sends the warning to this shell alone, which passes it on: srun gives it to every task.
is_warned=false
trap 'is_warned=true; kill -USR1 "$!"' USR1

srun --mpi="${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit "${ANNEAL:-anneal}" --mpi --resume \
    --checkpoint "${CHECKPOINT:-anneal-$SLURM_JOB_ID.safetensors}" "$@" &
step=$!

# A trap ends a wait, but not the step, so only a wait after the step's end gives its status.
while kill -0 "$step" 2>/dev/null; do
    wait "$step"
done
wait "$step"
status=$?

# The program ends by the warning's signal, unless it has finished or failed.
if "$is_warned" && [ "$status" -eq $((128 + $(kill -l USR1))) ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
