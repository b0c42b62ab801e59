#include "cli/reports/job_ids.h"

#include "base/text.h"

namespace gpuyard {

std::vector<std::string> split_ids(std::span<const std::string> words) {
  std::string all = join(words, ",");
  std::ranges::replace_if(all, [](unsigned char letter) { return std::isspace(letter) != 0; }, ',');
  const std::vector<std::string_view> ids = split(all, ',');
  return {ids.begin(), ids.end()};
}

std::string job_id(Client& client, std::string_view word) {
  std::string id = lower_case(trim(word));
  return id == kLastJob ? client.ask_for<JobReport>(ReportRequest{{.id = id}}, 1min).or_throw().id : id;
}

std::vector<std::string> job_ids(Client& client, std::span<const std::string> words) {
  std::vector<std::string> ids;
  for (const std::string& word : split_ids(words)) {
    if (std::string id = job_id(client, word); std::ranges::count(ids, id) == 0) ids.push_back(std::move(id));
  }
  return ids;
}

std::vector<std::string> required_job_ids(Client& client, std::span<const std::string> words) {
  std::vector<std::string> ids = job_ids(client, words);
  if (ids.empty()) throw Failure{fail(Fault::kInvalid, "ID is required: name a job such as e17, or `last`")};
  return ids;
}

}  // namespace gpuyard
