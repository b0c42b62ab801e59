#include "service/operations.h"

#include "api/enforcement_messages.h"
#include "api/nodes_messages.h"
#include "api/reservation_messages.h"
#include "api/submit_messages.h"
#include "api/upkeep_messages.h"
#include "api/usage_messages.h"
#include "api/wall_messages.h"
#include "api/waste_messages.h"

namespace gpuyard {
namespace {

// Changes of bookings share their saves, so they do not take turns at the history. Slurm's hooks must never wait.
// clang-format off
constexpr auto kOperations = std::to_array<Operation>({
    // name                   changes history privacy
    {PingRequest::kOp,        false,  false,  nullptr},
    {NodeRequest::kOp,        false,  false,  hide_others_in<NodeStatus>},
    {NodesRequest::kOp,       false,  false,  let_through},
    {UsageRequest::kOp,       false,  false,  own_usage},
    {SharingRequest::kOp,     false,  false,  hide_others_in<Sharing>},
    {EnvironmentRequest::kOp, false,  false,  as_peer},
    {WallRequest::kOp,        false,  false,  as_peer},
    {JobsRequest::kOp,        false,  true,   narrow_to_user<JobsRequest>},
    {WasteRequest::kOp,       false,  true,   narrow_to_user<WasteRequest>},
    {ReportRequest::kOp,      false,  true,   among_own_jobs<ReportRequest>},
    {SeriesRequest::kOp,      false,  true,   among_own_jobs<SeriesRequest>},
    {ExportRequest::kOp,      false,  true,   among_own_jobs<ExportRequest>},
    {ProfileRequest::kOp,     false,  true,   among_own_jobs<ProfileRequest>},
    {ObserveRequest::kOp,     true,   false,  as_peer},
    {OwnersRequest::kOp,      false,  true,   own_partitions},
    {IncidentsRequest::kOp,   false,  true,   as_peer},
    {XidsRequest::kOp,        false,  true,   let_through},
    {ClearHealthRequest::kOp, true,   false,  as_peer},
    {BookRequest::kOp,        true,   false,  as_peer},
    {ActivateRequest::kOp,    true,   false,  as_peer},
    {ConfigureRequest::kOp,   true,   false,  as_peer},
    {AttachRequest::kOp,      true,   false,  as_peer},
    {DetachRequest::kOp,      true,   false,  as_peer},
    {ExtendRequest::kOp,      true,   false,  as_peer},
    {ContainerRequest::kOp,   true,   false,  as_peer},
    {DeactivateRequest::kOp,  true,   false,  as_peer},
    {ReleaseRequest::kOp,     true,   false,  as_peer},
    {ReserveRequest::kOp,     true,   false,  as_peer},
    {UnreserveRequest::kOp,   true,   false,  as_peer},
    {SubmitRequest::kOp,      true,   false,  as_peer},
    {NextJobRequest::kOp,     true,   false,  as_peer},
    {ProgressRequest::kOp,    true,   true,   as_peer},
    {CancelRequest::kOp,      true,   false,  as_peer},
    {StartRequest::kOp,       true,   false,  as_peer},
    {FinishRequest::kOp,      true,   false,  finish_own_job},
    {MarkRequest::kOp,        true,   false,  as_peer},
    {EnforceRequest::kOp,     true,   true,   as_peer},
    {ExecuteRequest::kOp,     true,   true,   as_peer},
    {BackupRequest::kOp,      true,   true,   as_peer},
    {ForgetRequest::kOp,      true,   true,   as_peer},
    {ReloadRequest::kOp,      true,   false,  as_peer},
    {TaskEndRequest::kOp,     true,   false,  as_peer},
    {EpilogRequest::kOp,      true,   false,  as_peer},
});
// clang-format on

}  // namespace

const Operation* find_operation(std::string_view name) {
  const auto* const found = std::ranges::find(kOperations, name, &Operation::name);
  return found == kOperations.end() ? nullptr : found;
}

}  // namespace gpuyard
