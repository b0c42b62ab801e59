function _gpuyard_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program $_gpuyard_program gpuyard
    command $program[1] internal-complete $words[2..] "$typed"; or __fish_complete_path "$typed"
end

for _gpuyard_name in genv gpuyard
    complete -c $_gpuyard_name -e
    complete -c $_gpuyard_name -f -a '(_gpuyard_complete)'
end
set -e _gpuyard_name
