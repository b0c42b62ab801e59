#include "probe/prometheus/ending_builder.h"

#include "probe/prometheus/typed_values.h"

namespace gpuyard {
namespace {

Finding finding_of(const TimeSeries& series) {
  Finding finding{.code = std::string{series.label("code")},
                  .severity = from_name<Severity>(series.label("severity")).value_or(Severity::kNote),
                  .title = std::string{series.label("title")},
                  .evidence = std::string{series.label("evidence")},
                  .advice = std::string{series.label("advice")},
                  .from = time_label(series, "from"),
                  .to = time_label(series, "to"),
                  .gpu_hours = to_number<double>(series.label("gpu_hours"))};
  for (const std::string_view place : split(series.label("places"), ',')) {
    if (const auto number = to_number<std::uint8_t>(place)) finding.gpus.push_back(*number);
  }
  return finding;
}

}  // namespace

void EndingBuilder::add(std::string_view family, const TimeSeries& series) {
  const int revision = count_label(series, "revision");
  const Version version{to_number<std::int64_t>(series.label("end")).value_or(0), revision};
  if (family == "exit_code") ending_.exit_code = count_of(series.value());
  if (family == "exit_signal") ending_.signal = count_of(series.value());
  if (family == "state_info") states_[version] = from_name<JobState>(series.label("state"));
  if (family == "outcome_info") outcomes_[revision] = series.label("outcome");
  if (family == "findings") finding_counts_[revision] = count_of(series.value());
  if (family == "finding_text_info") findings_[version][count_label(series, "number")] = finding_of(series);
}

EndingBuilder::Version EndingBuilder::newest() const {
  return std::max(findings_.empty() ? Version{} : findings_.rbegin()->first,
                  states_.empty() ? Version{} : states_.rbegin()->first);
}

void EndingBuilder::finish(Job& job) {
  const Version version = newest();
  job.ending = ending_;
  job.ending.remark = outcomes_[version.second];
  if (const auto state = states_[version]; state > JobState::kRunning && state != job.state()) job.ending.state = state;

  const auto count = finding_counts_.find(version.second);
  if (count == finding_counts_.end()) return;
  const std::map<int, Finding> findings = count->second == 0 ? std::map<int, Finding>{} : findings_[version];
  if (std::ssize(findings) != count->second) return;
  job.findings.emplace();
  for (const auto& [number, finding] : findings) {
    std::erase_if(job.findings->emplace_back(finding).gpus, [&](int place) { return place >= std::ssize(job.gpus); });
  }
}

}  // namespace gpuyard
