# shellcheck shell=bash
# What bash adds to hook.sh: the check at each prompt.

# First, so that prompt themes see the new variables. `&& :` hands $? on without tripping `set -e`.
[[ ${PROMPT_COMMAND[*]-} == *_gpuyard_at_prompt* ]] || PROMPT_COMMAND=$'_gpuyard_at_prompt && :\n'${PROMPT_COMMAND-}

_gpuyard_unplug() {
  PROMPT_COMMAND=${PROMPT_COMMAND/$'_gpuyard_at_prompt && :\n'/}
  complete -r genv gpuyard
  unset -f _gpuyard_complete _gpuyard_unplug
}
