#pragma once

#include <span>

#include "base/file.h"

// Messages on a Unix socket that carry open files. Neither call waits.

namespace gpuyard {

constexpr std::size_t kMostDescriptorsInAMessage = 253;  // Linux's SCM_MAX_FD.

struct DescriptorMessage {
  std::string text;
  std::vector<UniqueFd> descriptors;
};

/// False on failure, with errno set.
bool send_message(int socket, std::string text, std::span<const int> descriptors = {});
/// Nothing on failure, with errno set: EAGAIN if none has come yet, and EPIPE if none will.
std::optional<DescriptorMessage> receive_message(int socket, std::size_t longest);

}  // namespace gpuyard
