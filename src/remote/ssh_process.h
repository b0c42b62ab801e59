#pragma once

#include <array>

#include "base/file.h"

namespace gpuyard {

/// An ssh with no terminal to ask on. It and its proxy end with this object, or with this program however that ends.
class SshProcess {
 public:
  struct Stream {
    UniqueFd pipe;  // Empty after its end.
    std::string text;
  };

  /// Throws Failure if there is no ssh.
  explicit SshProcess(const std::vector<std::string>& command);
  SshProcess(const SshProcess&) = delete;
  SshProcess& operator=(const SshProcess&) = delete;
  ~SshProcess();

  /// Takes in some of what has come, without waiting.
  void read();
  /// Once it has ended and all that it wrote is read.
  std::optional<int> exit_status();

  [[nodiscard]] const Stream& output() const { return streams_[0]; }
  [[nodiscard]] const Stream& errors() const { return streams_[1]; }

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
  UniqueFd its_input_;
  UniqueFd lifeline_;
  std::array<Stream, 2> streams_;
};

}  // namespace gpuyard
