#!/bin/sh
# A job array whose tasks share one output: sbatch array.sbatch 'scenes/*.parquet' /shared/out
# Submit it again after any failure. Finished shards exit at once, and the others resume.
#SBATCH --array=0-15
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --requeue

# The count is written out, since Slurm's own count changes when only some tasks are submitted again.
exec entiflow annotate "$1" -o "$2" --shard "$SLURM_ARRAY_TASK_ID/16" --workers "$SLURM_CPUS_PER_TASK"
