#!/usr/bin/env bash
# Three people share two GPUs. `gpuyard demo` runs this against its daemon, with the programs on the PATH.
# Usage: demo-story FOLDER, and descriptor 3 for the output
set -eu
exec >&3 2>&3
readonly folder=$1
# Its own process group holds nothing but the shells below and their jobs.
trap 'trap "" TERM; kill 0' EXIT

mkfifo "$folder/finished"
exec 4<>"$folder/finished"
declare -A keyboard

# log_in NAME UID: a shell with the hook, which reads what is typed to it.
log_in() {
  local become=() typed
  if ((EUID == 0 && $2 != 0)); then become=(setpriv --reuid "$2" --regid "$2" --clear-groups); fi
  exec {typed}> >(cd / && exec "${become[@]}" bash --norc --noprofile)
  keyboard[$1]=$typed
  # shellcheck disable=SC2016 # It is for that shell to expand.
  unseen "$1" 'eval "$(genv shell --init)"'
}

unseen() {
  printf '%s\necho >&4\n' "$2" >&"${keyboard[$1]}"
  read -r -t 30 -u 4
}

type_in() {
  printf '%s$ %s\n' "$1" "$2"
  unseen "$@"
}

tell() { echo && fmt --width=78 --prefix='# ' <<<"# $*"; }

if ((EUID == 0)); then
  echo "Three users share two simulated GPUs. They have only uids, and no accounts."
else
  echo "Three shells share two simulated GPUs. Under root, they are three users."
fi
log_in first 61001
log_in second 61002
log_in third 61003
log_in admin 0

tell "The first takes a whole GPU to train. The others take 4 GB each of the other one, to debug and to plot."
type_in first 'genv activate --name train --gpus 1 --time 8h'
type_in first 'gpuyard-workload --gpu-load 94 --gpu-memory 12GB --cpu 0.2 &'
type_in second 'genv activate --name debug --gpus 1 --gpu-memory 4GB'
type_in second 'gpuyard-workload --gpu-load 10 --gpu-memory 3GB &'
type_in third 'genv activate --name plot --gpus 1 --gpu-memory 4GB'
type_in third 'gpuyard-workload --gpu-load 0 --gpu-memory 1GB &'
sleep 3

tell "Each sees only their own GPU, limit and processes."
type_in second nvidia-smi
tell "From outside, everything shows."
type_in admin nvidia-smi

tell "The second asks for a whole GPU, and is refused. Nobody's run is disturbed."
type_in second 'gpuyard run --gpus 1 -- gpuyard-workload'

tell "The second goes over their 4 GB. This admin has set env_memory = \"stop\" and grace = \"2s\"."
type_in second 'gpuyard-workload --gpu-load 20 --gpu-memory 2GB'
tell "Only the newest process was stopped."
type_in admin 'gpuyard enforce --log'
type_in admin 'genv devices'

for user in first second third; do
  # shellcheck disable=SC2016
  unseen "$user" 'kill $(jobs -p); wait; genv deactivate 2>/dev/null'
done
