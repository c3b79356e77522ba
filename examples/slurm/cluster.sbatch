#!/bin/sh
# One run over several nodes: sbatch cluster.sbatch scenes.jsonl /shared/out
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=4G

hosts="hosts-$SLURM_JOB_ID.txt"
scontrol show hostnames | sed 's/$/:2101/' > "$hosts"
# Slurm 22.05 to 23.02 does not pass the job's cores on to srun.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" sh -c 'exec entiflow annotate "$1" -o "$2" --hosts "$3" --process "$SLURM_PROCID"' sh "$1" "$2" "$hosts"
