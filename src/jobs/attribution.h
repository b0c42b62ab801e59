#pragma once

#include <span>

#include "model/gpu.h"
#include "model/job.h"

namespace gpuyard {

/// What a process on a job's GPU is to that job.
enum class Relation {
  kMember,
  kNeighbour,  // Its own job has booked this GPU too.
  kDisplay,    // A display server, or a desktop's program.
  kMpsServer,
  kOwners,    // The owner's, and in no other job that has GPUs. It may be a server that works for this job.
  kStranger,  // Any other living process.
  kEnded,     // The driver's lists lag.
  kUnknown,   // No process here has that PID.
};

struct RelatedProcess {
  GpuProcess process;
  Relation relation = Relation::kUnknown;
};

/// How the job has the GPU.
struct Tenure {
  bool is_part = false;  // The card's figures include other bookings', so they never stand in for the job's.
  bool worked_here = false;
  bool system_memory = false;  // It is unified or coherent, so what is in use need not be any listed process's.
};

/// A job's part in one reading of a GPU.
struct Attribution {
  enum class Load {
    kOfProcesses,
    kOfCardAlone,  // Nothing else was at work, so the card's figures are the job's.
    kOfCard,       // The job's own cannot be told, and memory is the card's too.
  };

  Load source = Load::kOfProcesses;
  std::optional<double> load;
  std::optional<double> memory;
  std::optional<Unread> unread;  // Why there is no load.
  bool own_work = false;         // The job's own processes have load or a model on the GPU.
  bool served = false;           // They have never had, and the card's figures are of the owner's other processes.
  bool contended = false;
  std::optional<double> intruders_load;
  std::optional<double> intruders_memory;
};

/// `listed` are the reading's processes.
Attribution attribute(const GpuReading& reading, std::span<const RelatedProcess> listed, Tenure tenure);

/// What the listed processes leave unexplained, if that is much of both load and memory. In a container, the driver
/// leaves out the processes of other containers.
std::optional<GpuProcess> hidden_process(const GpuReading& reading);

}  // namespace gpuyard
