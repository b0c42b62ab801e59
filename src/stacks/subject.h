#pragma once

#include <memory>

#include "base/file.h"
#include "stacks/messages.h"
#include "stacks/python/python_reader.h"

namespace gpuyard {

/// A process whose stacks may be sampled.
class Subject {
 public:
  struct Interpreter {
    PythonReader* reader = nullptr;
    std::optional<int> rank;  // From RANK, which launchers set for ranks alone.
    std::optional<int> task;  // From Slurm or MPI, which every process of a task inherits.
  };

  virtual ~Subject() = default;
  /// The faults are those of PythonReader::open.
  virtual Result<Interpreter> open() = 0;
  /// A text that changes when its main thread gets other children.
  virtual std::string children() = 0;
};

/// From the descriptors that came with the message.
std::unique_ptr<Subject> subject_of(const OpenedProcess& opened, std::vector<UniqueFd> files);

}  // namespace gpuyard
