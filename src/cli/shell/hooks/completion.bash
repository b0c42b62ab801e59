# shellcheck shell=bash
_gpuyard_complete() {
  mapfile -t COMPREPLY < <("${_gpuyard_program:-gpuyard}" internal-complete "${COMP_WORDS[@]:1:COMP_CWORD}")
  COMPREPLY=("${COMPREPLY[@]%%$'\t'*}")
}
complete -o default -F _gpuyard_complete genv gpuyard
