#pragma once

#include "model/genv_snapshot.h"

// What `genv usage snapshot` prints. Genv recognises an object by its exact set of keys, so none may be added.

namespace gpuyard {

/// The `--type` of a snapshot.
enum class GenvPart { kAll, kDevices, kEnvs, kProcesses };

std::string write_genv_state(GenvSnapshot snapshot, GenvPart part);
/// The other parts are left empty. Genv's times name no zone, and are taken to be in ours.
Result<GenvSnapshot> read_genv_state(std::string_view text, GenvPart part);

/// `25/12/2026 10:59:57`, in the caller's zone.
std::string genv_time_text(WallTime time);
/// `16384mi`, rounded down.
std::string genv_mebibytes_text(Bytes size);

}  // namespace gpuyard
