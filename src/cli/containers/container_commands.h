#pragma once

#include <span>
#include <string>

namespace gpuyard {

/// What `docker` and `podman` are inside an environment.
int engine_wrapper_main(const std::string& engine, std::span<const std::string> words);

int genv_docker_main(std::span<const std::string> words);

}  // namespace gpuyard
