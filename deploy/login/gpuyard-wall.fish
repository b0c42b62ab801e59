# While gpuyard's wall is up, tells at login and through nvidia-smi how to get a GPU. Otherwise it does nothing.
begin
    set -l notice /run/gpuyard/gpuyard.sock.wall
    test -n "$GPUYARD_SOCKET"; and set notice $GPUYARD_SOCKET.wall
    set -l shims
    set -l files
    if test -r $notice; and read --line shims files <$notice
        contains -- $shims $PATH; or set -gx PATH $shims $PATH
        # The notice can outlast the wall, so the files are tried.
        for file in $files*
            if status is-interactive; and test -z "$GPUYARD_JOB_ID"; and test -c $file; and not test -r $file
                echo "A GPU here opens only once you book it: 'gpuyard run -- COMMAND', or 'gpuyard activate --gpus 1'. 'gpuyard gpus' shows them all." >&2
                break
            end
        end
    end
end
