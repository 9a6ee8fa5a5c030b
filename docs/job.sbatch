#!/bin/bash
# sbatch job.sbatch DATA RUN [OPTION...]: trains on four GPUs, and goes on by itself after a time limit or pre-emption.
#SBATCH --job-name=mri-train
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
# Two minutes before the limit, which is time enough to finish an update and save.
#SBATCH --signal=USR1@120

srun --mpi=pmix --kill-on-bad-exit=1 mri-train fit "$1" --out "$2" --resume "${@:3}"
status=$?
# 128 + SIGUSR1: it has saved, and has more to do.
if ((status == 138)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
