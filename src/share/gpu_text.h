#pragma once

#include "model/node_status.h"

namespace gpuyard {

/// `python`, or `python in container 3f2a91c07b1d`.
std::string program_text(std::string_view name, const std::optional<std::string>& container);

/// `GPUs 0, 1`
std::string reserved_gpus_label(const Reservation& reservation);
/// `ada (train)`, `ada (reservation r3)`, or `another user` where jobs are private.
std::string kept_for_text(const KeptFor& kept);

/// Who has the GPU and since when, or what is wrong with it. Safe on a terminal.
std::string standing_text(const GpuStatus& gpu, WallTime now, std::string_view separator = "; ");
/// The same, with each booking or remark apart. There is at least one.
std::vector<std::string> standing_parts(const GpuStatus& gpu, WallTime now);

}  // namespace gpuyard
