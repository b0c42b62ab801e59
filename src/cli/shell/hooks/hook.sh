# shellcheck shell=dash
# The hook for bash, zsh and dash. Only a function can change its shell's variables, so the program prints the changes
# as code, with every value quoted, and the function evaluates that. The paths of the program are set above this.

_gpuyard_apply() {
  local _gpuyard_code _gpuyard_failure
  _gpuyard_code=$(exec "$@") || {
    _gpuyard_failure=$?
    # With --json, a failure prints its error in place of code.
    case $_gpuyard_code in '{"error":'*) printf '%s\n' "$_gpuyard_code" ;; esac
    return "$_gpuyard_failure"
  }
  eval "$_gpuyard_code"
}

_gpuyard_call() {
  local _gpuyard_as="$1" _gpuyard_verb="${2-}" _gpuyard_pid _gpuyard_rest
  shift
  if [ "$_gpuyard_verb" = --json ] && [ $# -gt 1 ]; then
    _gpuyard_verb=$2
    shift 2
    set -- "$_gpuyard_verb" --json "$@"
  fi
  # Not $$, which subshells share: each `(genv activate; train) &` needs a booking that ends with it.
  # shellcheck disable=SC3028
  _gpuyard_pid=${BASHPID-}
  [ -n "$_gpuyard_pid" ] || IFS=' ' read -r _gpuyard_pid _gpuyard_rest </proc/self/stat
  case $_gpuyard_verb in
    activate | deactivate)
      shift
      _gpuyard_apply "$_gpuyard_as" "$_gpuyard_verb" --shell "$_gpuyard_pid" "$@"
      ;;
    attach | detach) "$_gpuyard_as" "$@" && _gpuyard_apply "$_gpuyard_as" shell --reattach sh ;;
    config) "$_gpuyard_as" "$@" && _gpuyard_apply "$_gpuyard_as" shell --reconfigure --seen "${_gpuyard_seen-}" sh ;;
    shell)
      shift
      "$_gpuyard_as" shell --ok "$@"
      ;;
    *)
      if [ "$_gpuyard_pid" = "$$" ]; then
        "$_gpuyard_as" "$@"
      else
        # After `gpuyard run … &`, $! is this subshell, and the program must end when that is killed.
        GPUYARD_HOOK_SUBSHELL=$_gpuyard_pid "$_gpuyard_as" "$@"
      fi
      ;;
  esac
}

genv() { _gpuyard_call "${_gpuyard_genv:?}" "$@"; }
gpuyard() { _gpuyard_call "${_gpuyard_program:?}" "$@"; }

_gpuyard_at_prompt() {
  local _gpuyard_status="$?"
  if [ -n "${GPUYARD_JOB_ID-}" ] && [ -x "$_gpuyard_program" ]; then
    _gpuyard_apply "$_gpuyard_program" shell --check --seen "${_gpuyard_seen-}" sh || :
  fi
  return "$_gpuyard_status"
}

# Sets $_gpuyard_text to the first text without the first occurrence of the second.
_gpuyard_without() {
  case $1 in
    *"$2"*) _gpuyard_text=${1%%"$2"*}${1#*"$2"} ;;
    *) _gpuyard_text=$1 ;;
  esac
}

_gpuyard_mark() {
  [ -n "${PS1+set}" ] || return 0
  _gpuyard_unmark
  PS1="(genv) $PS1"
}

# Conda may have put its own mark in front since, and a venv keeps a copy of the prompt to bring back.
_gpuyard_unmark() {
  local _gpuyard_text
  if [ -n "${PS1-}" ]; then _gpuyard_without "$PS1" '(genv) ' && PS1=$_gpuyard_text; fi
  if [ -n "${_OLD_VIRTUAL_PS1-}" ]; then
    _gpuyard_without "$_OLD_VIRTUAL_PS1" '(genv) ' && _OLD_VIRTUAL_PS1=$_gpuyard_text
  fi
}

_gpuyard_deinit() {
  if command -v _gpuyard_unplug >/dev/null; then _gpuyard_unplug; fi
  unset -f genv gpuyard _gpuyard_apply _gpuyard_call _gpuyard_at_prompt _gpuyard_without _gpuyard_mark \
    _gpuyard_unmark _gpuyard_preactivate _gpuyard_deinit
  unset _gpuyard_genv _gpuyard_program _gpuyard_seen
}

# Child shells inherit the request too, and must not book again.
_gpuyard_preactivate() {
  if [ "${GENV_PREACTIVATE-}" != 1 ] || [ -n "${GENV_ENVIRONMENT_ID-}" ]; then return 0; fi
  set -- --no-attach
  [ -z "${GENV_PREACTIVATE_GPUS-}" ] || set -- "--gpus=$GENV_PREACTIVATE_GPUS"
  [ -z "${GENV_PREACTIVATE_ENVIRONMENT_NAME-}" ] || set -- "$@" "--name=$GENV_PREACTIVATE_ENVIRONMENT_NAME"
  [ "${GENV_PREACTIVATE_PROMPT-}" != 0 ] || set -- "$@" --no-prompt
  genv activate "$@"
}
