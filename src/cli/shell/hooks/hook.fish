# The hook for fish. hook.sh explains how it works. The paths of the program are set above this.

# Not piped straight into `source`, which would turn Ctrl-C into success.
function _gpuyard_apply
    set -l code ($argv)
    set -l failure $status
    if test $failure -ne 0
        string match -- '{"error":*' $code ''
        return $failure
    end
    printf '%s\n' $code | source
end

function _gpuyard_call --argument-names program verb
    if test "$verb" = --json; and set -q argv[3]
        set verb $argv[3]
        set argv $program $verb --json $argv[4..]
    end
    switch "$verb"
        case activate deactivate
            _gpuyard_apply $program $verb --shell $fish_pid --dialect fish $argv[3..]
        case attach detach
            $argv; and _gpuyard_apply $program shell --reattach fish
        case config
            $argv; and _gpuyard_apply $program shell --reconfigure --seen "$_gpuyard_seen" fish
        case shell
            $program shell --ok $argv[3..]
        case '*'
            $argv
    end
end

function genv
    _gpuyard_call $_gpuyard_genv $argv
end

function gpuyard
    _gpuyard_call $_gpuyard_program $argv
end

function _gpuyard_at_prompt --on-event fish_prompt
    if test -n "$GPUYARD_JOB_ID"; and test -x $_gpuyard_program
        _gpuyard_apply $_gpuyard_program shell --check --seen "$_gpuyard_seen" fish
    end
end

# The wrapper stays once it is there, since others may wrap it in turn. It runs the prompt first, to leave it $status.
function _gpuyard_mark
    set -g _gpuyard_prefix '(genv) '
    if functions -q fish_prompt; and not functions -q _gpuyard_plain_prompt
        functions -c fish_prompt _gpuyard_plain_prompt
        function fish_prompt
            printf %s $_gpuyard_prefix (_gpuyard_plain_prompt | string collect)
        end
    end
end

function _gpuyard_unmark
    set -g _gpuyard_prefix
end

function _gpuyard_deinit
    complete -c genv -e
    complete -c gpuyard -e
    set -e -g _gpuyard_genv _gpuyard_program _gpuyard_seen _gpuyard_prefix
    functions -e genv gpuyard _gpuyard_apply _gpuyard_call _gpuyard_at_prompt _gpuyard_mark _gpuyard_unmark \
        _gpuyard_complete _gpuyard_preactivate _gpuyard_deinit
end

function _gpuyard_preactivate
    test "$GENV_PREACTIVATE" = 1; and test -z "$GENV_ENVIRONMENT_ID"; or return 0
    set -l flags --no-attach
    test -n "$GENV_PREACTIVATE_GPUS"; and set flags "--gpus=$GENV_PREACTIVATE_GPUS"
    test -n "$GENV_PREACTIVATE_ENVIRONMENT_NAME"; and set -a flags "--name=$GENV_PREACTIVATE_ENVIRONMENT_NAME"
    test "$GENV_PREACTIVATE_PROMPT" = 0; and set -a flags --no-prompt
    genv activate $flags
end
