# What zsh adds to hook.sh: the check at each prompt.

_gpuyard_precmd() {
  emulate -L zsh
  # Here rather than at once, since `compinit` may come after the hook in .zshrc.
  if (( ${+_comps} )) && (( ! ${+_comps[gpuyard]} )); then compdef _gpuyard_complete genv gpuyard; fi
  _gpuyard_at_prompt || :
}

_gpuyard_unplug() {
  emulate -L zsh
  precmd_functions=(${precmd_functions:#_gpuyard_precmd})
  if (( ${+_comps} )); then compdef -d genv gpuyard; fi
  unset -f _gpuyard_complete _gpuyard_precmd _gpuyard_unplug
}

() {
  emulate -L zsh
  typeset -ga precmd_functions
  precmd_functions=(_gpuyard_precmd ${precmd_functions:#_gpuyard_precmd})
}
