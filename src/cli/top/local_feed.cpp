#include "api/client.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/submit/submit_commands.h"
#include "cli/top/feed.h"

namespace gpuyard::top {
namespace {

constexpr Duration kPatience = 5s;

/// As much of a `series` reply as the graphs need.
struct PastReadings {
  struct Gpu {
    struct Columns {
      std::vector<std::optional<double>> load;
      std::vector<std::optional<double>> memory;
      std::vector<std::optional<double>> contended;
    };
    std::string uuid;
    Columns columns;
  };
  struct Part {
    std::vector<double> time;
    std::vector<double> seconds;
    std::vector<Gpu> gpus;
  };
  std::vector<Part> nodes;
};

void describe(Json& json, PastReadings::Gpu::Columns& columns) {
  json(info(Channel::kGpuUtilization).column, columns.load);
  json(info(Channel::kGpuMemoryUsed).column, columns.memory);
  json(info(Channel::kGpuContended).column, columns.contended);
}

void describe(Json& json, PastReadings::Gpu& gpu) {
  json("uuid", gpu.uuid);
  json("columns", gpu.columns);
}

void describe(Json& json, PastReadings::Part& part) {
  json("time", part.time);
  json("seconds", part.seconds);
  json("gpus", part.gpus);
}

void describe(Json& json, PastReadings& readings) { json("nodes", readings.nodes); }

Trail trail_from(const PastReadings::Part& part, const GpuStatus& gpu) {
  Trail trail{.uuid = gpu.uuid};
  const auto found = std::ranges::find(part.gpus, gpu.uuid, &PastReadings::Gpu::uuid);
  if (found == part.gpus.end()) return trail;
  auto [load, memory, contended] = found->columns;
  for (auto* column : {&load, &memory, &contended}) column->resize(part.time.size());
  for (std::size_t row = part.time.size(); row-- > 0;) {
    // Beside an intruder, the job's figures were not the card's.
    if (contended[row].value_or(0) > 0) continue;
    trail.record(std::lround(part.time[row]) + 1, std::lround(part.time[row] + part.seconds.at(row)), load[row],
                 percent_of(memory[row], real(gpu.memory_limit)));
  }
  return trail;
}

/// Only a job that has a GPU to itself has recorded that GPU's readings.
std::vector<Trail> recorded_history(Client& client, const NodeStatus& node) {
  std::vector<Trail> history;
  std::map<std::string, PastReadings> by_job;
  for (const GpuStatus& gpu : node.gpus) {
    if (gpu.bookings.size() != 1 || gpu.bookings.front().fraction) continue;
    const auto [past, is_new] = by_job.try_emplace(gpu.bookings.front().job_id);
    if (is_new) {
      auto reply = client.ask_for<PastReadings>(SeriesRequest{{.id = past->first}}, kPatience);
      if (client.was_cut_off()) break;
      if (reply) past->second = std::move(*reply);
    }
    if (!past->second.nodes.empty()) history.push_back(trail_from(past->second.nodes.front(), gpu));
  }
  return history;
}

Result<std::vector<RunningJob>> running_jobs(Client& client) {
  const auto usage = client.ask_for<UsageList>(UsageRequest{}, kPatience);
  if (!usage) return usage.error();
  JobsRequest request{{.limit = 10000, .states = {JobState::kRunning}}};
  for (const std::string_view field :
       split("jobs id name user end elapsed_seconds url cpu allocated_cores requested memory limit_bytes "
             "findings code severity title evidence advice from to gpu_hours",
             ' '))
    request.fields.emplace_back(field);
  auto list = client.ask_for<JobList>(request, kPatience);
  if (!list) return list.error();
  std::vector<RunningJob> jobs;
  for (JobReport& job : list->jobs) {
    if (job.end) continue;
    const auto used = std::ranges::find(usage->jobs, job.id, &JobUsage::id);
    jobs.push_back({used == usage->jobs.end() ? JobUsage{.id = job.id} : *used, std::move(job.name),
                    std::move(job.user), job.elapsed, std::move(job.url),
                    job.cpu.requested ? job.cpu.allocated_cores : std::nullopt,
                    job.memory.requested ? job.memory.limit : std::nullopt, std::move(job.findings)});
  }
  return jobs;
}

Result<Picture> local_picture(Past past) {
  Client client;
  auto sharing = client.ask_for<Sharing>(SharingRequest{}, kPatience);
  if (!sharing) return sharing.error();
  Picture picture{.node = std::move(sharing->node), .queue = std::move(sharing->queue)};
  auto jobs = running_jobs(client);
  if (!jobs) {
    picture.jobs_problem = jobs.error().message;
    return picture;
  }
  picture.jobs = std::move(*jobs);
  if (past == Past::kWanted) picture.history = recorded_history(client, picture.node);
  return picture;
}

std::string cancel_here(const std::string& id) try {
  Client client;
  return fmt::format("Job {} {}.", id,
                     cancel_jobs(client, {.ids = {id}}).ids.empty() ? "had ended already" : "is cancelled");
} catch (const Failure& failure) {
  return failure.error.message;
}

}  // namespace

Feed local_feed() { return {host_name(), local_picture, cancel_here}; }

}  // namespace gpuyard::top
