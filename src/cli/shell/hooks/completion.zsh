_gpuyard_complete() {
  local -a found
  found=(${(f)"$("${_gpuyard_program:-gpuyard}" internal-complete "${(@)words[2,CURRENT]}")"})
  found=("${(@)found/$'\t'/:}")
  _describe gpuyard found || _files
}
