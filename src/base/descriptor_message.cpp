#include "base/descriptor_message.h"

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>

namespace gpuyard {
namespace {

struct ControlBuffer {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptorsInAMessage * sizeof(int))> bytes{};
};

}  // namespace

bool send_message(int socket, std::string text, std::span<const int> descriptors) {
  iovec part{text.data(), text.size()};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1};
  ControlBuffer control;
  if (!descriptors.empty()) {
    const std::size_t size = std::min(descriptors.size(), kMostDescriptorsInAMessage) * sizeof(int);
    const cmsghdr rights{.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.bytes.data(), &rights, sizeof rights);
    std::memcpy(control.bytes.data() + CMSG_LEN(0), descriptors.data(), size);
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
  }
  return ::sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

std::optional<DescriptorMessage> receive_message(int socket, std::size_t longest) {
  // Not filled with zeros, since most messages touch only its first page.
  const auto text = std::make_unique_for_overwrite<char[]>(longest);  // NOLINT(*-avoid-c-arrays)
  iovec part{text.get(), longest};
  ControlBuffer control;
  msghdr header{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.bytes.data(), .msg_controllen = control.bytes.size()};
  const ssize_t length = ::recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (length == 0) errno = EPIPE;
  if (length <= 0) return std::nullopt;
  DescriptorMessage message{{text.get(), static_cast<std::size_t>(length)}};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::vector<int> descriptors((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(descriptors.data(), control.bytes.data() + CMSG_LEN(0), descriptors.size() * sizeof(int));
    message.descriptors = std::vector<UniqueFd>(descriptors.begin(), descriptors.end());
  }
  return message;
}

}  // namespace gpuyard
