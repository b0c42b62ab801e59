# shellcheck shell=sh
# While gpuyard's wall is up, tells at login and through nvidia-smi how to get a GPU. Otherwise it does nothing.
# An installation for all users links it into /etc/profile.d.
_gpuyard_tell_of_wall() {
  set -- "${GPUYARD_SOCKET:-/run/gpuyard/gpuyard.sock}.wall"
  [ -r "$1" ] && { read -r _gpuyard_shims && read -r _gpuyard_files; } <"$1" || return 0
  case :$PATH: in *:"$_gpuyard_shims":*) ;; *) PATH=$_gpuyard_shims:$PATH ;; esac
  [ -z "${GPUYARD_JOB_ID-}" ] || return 0
  case $- in *i*) ;; *) return 0 ;; esac
  # The notice can outlast the wall, so the files are tried.
  for _gpuyard_minor in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    if [ ! -c "$_gpuyard_files$_gpuyard_minor" ] || [ -r "$_gpuyard_files$_gpuyard_minor" ]; then continue; fi
    echo "A GPU here opens only once you book it: 'gpuyard run -- COMMAND', or 'gpuyard activate --gpus 1'. 'gpuyard gpus' shows them all." >&2
    return 0
  done
}
_gpuyard_tell_of_wall
unset -f _gpuyard_tell_of_wall
unset _gpuyard_shims _gpuyard_files _gpuyard_minor
