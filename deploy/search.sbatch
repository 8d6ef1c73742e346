#!/usr/bin/env bash
# sbatch deploy/search.sbatch search.yaml [options of crossfold run]
# A search that outlasts its time limit goes back into the queue, and resumes from there.
#SBATCH --job-name=crossfold
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
most_requeues=20
out_of_time=false

# In the background, as bash holds signals back while a command runs in the foreground.
crossfold run "$@" &
search=$!
trap 'out_of_time=true; kill -TERM "$search"' USR1
# This is scancel, or a preemption, after which Slurm itself requeues the job.
trap 'kill -TERM "$search"' TERM

# A signal ends `wait` early, while the search is still storing what it has.
while kill -0 "$search" 2> /dev/null; do wait "$search"; done
wait "$search"
code=$?

if $out_of_time && ((code == 143 && ${SLURM_RESTART_COUNT:-0} < most_requeues)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
