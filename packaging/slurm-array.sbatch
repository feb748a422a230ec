#!/bin/bash
# Solves a tree with a Slurm job array, one shard for each task:
#
#   sbatch --array=1-16 --cpus-per-task=4 slurm-array.sbatch DIR OUT [FLAGS FOR BATCH...]
#
# Any evenly spaced range will do: 0-15, 1-100%10, 10-50:10. Every node must see DIR, OUT and
# dropsolve, which is taken from $DROPSOLVE, else from PATH.
#
# Each task runs your programs on all of its inputs. If some tasks were cut short, submit the whole
# range again with --resume after OUT, which keeps the answers that are in place.
#SBATCH --job-name=dropsolve
#SBATCH --output=dropsolve-%A_%a.log
set -eu

refuse() {
  echo "slurm-array.sbatch: $1" >&2
  exit 2
}

(($# >= 2)) || refuse "usage: sbatch --array=1-N slurm-array.sbatch DIR OUT [FLAGS...]"
[[ ${SLURM_ARRAY_TASK_ID:-} ]] || refuse "not a job array; submit it with sbatch --array=1-N"

count=${SLURM_ARRAY_TASK_COUNT:?} first=${SLURM_ARRAY_TASK_MIN:?} last=${SLURM_ARRAY_TASK_MAX:?}
step=${SLURM_ARRAY_TASK_STEP:-1}
offset=$((SLURM_ARRAY_TASK_ID - first))
# A task is told only the ends, the step and the count, so in any other list it cannot find its rank.
((last - first == (count - 1) * step && offset % step == 0)) ||
  refuse "the array must be one range, such as 1-$count or 10-50:10, not a list with gaps"

# Without --threads, each task would take every core of a node that does not confine its jobs.
exec "${DROPSOLVE:-dropsolve}" --threads "${SLURM_CPUS_PER_TASK:-1}" \
  batch "$1" --out "$2" --shard "$((offset / step + 1))/$count" "${@:3}"
