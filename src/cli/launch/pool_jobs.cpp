#include "cli/launch/pool_jobs.h"

#include <map>

#include "api/messages.h"
#include "base/text.h"
#include "cli/launch/search.h"
#include "cli/reports/job_ids.h"

namespace gpuyard {
namespace {

/// Every host must answer, or an older job could be taken for the last, and cancelled.
JobsOnHost newest_in_pool(const Pool& pool) {
  std::vector<Question> questions;
  const std::vector<std::string> words{"--local", std::string{kLastJob}};
  for (const PoolHost& host : pool.hosts()) questions.push_back(question_as_user(host, "report", words));
  std::multimap<WallTime, JobsOnHost, std::greater<>> found;
  for (const Answer& answer : ask_hosts(questions, pool.patience())) {
    if (const auto error = error_of(answer)) {
      if (error->fault == Fault::kNotFound) continue;
      throw Failure{fail(error->fault, "cannot tell which job is the last, so write HOST:last. {}", error->message)};
    }
    const auto job = from_json<JobReport>(answer.output);
    found.insert({job.submitted.value_or(job.start), {answer.host, {job.id}}});
  }
  if (found.empty())
    throw Failure{fail(Fault::kNotFound, "`last` is your newest job, and you have none on these hosts")};
  const auto& [time, newest] = *found.begin();
  if (found.count(time) == 1) return newest;
  throw Failure{fail(Fault::kInvalid, "your newest jobs started at the same time: write {} or {}",
                     pool_id(newest.host, kLastJob), pool_id(std::next(found.begin())->second.host, kLastJob))};
}

JobsOnHost job_named(const Pool& pool, const std::string& word) {
  const std::vector<Question> places = pool.questions_about(word, {});
  if (places.size() == 1) return {places.front().host, places.front().words};
  if (lower_case(word) == kLastJob) return newest_in_pool(pool);
  throw Failure{fail(Fault::kInvalid, "ids repeat between hosts: name one host, as in HOST:{}", printable(word))};
}

}  // namespace

std::vector<JobsOnHost> jobs_named(const Pool& pool, std::span<const std::string> words) {
  std::vector<JobsOnHost> named;
  for (const std::string& word : split_ids(words)) {
    JobsOnHost one = job_named(pool, word);
    if (const auto known = std::ranges::find(named, one.host, &JobsOnHost::host); known != named.end()) {
      known->ids.push_back(one.ids.front());
    } else {
      named.push_back(std::move(one));
    }
  }
  if (named.empty()) throw Failure{fail(Fault::kInvalid, "ID is required: name a job such as g1:e17, or `last`")};
  return named;
}

Question question_as_user(const PoolHost& host, const std::string& command, std::span<const std::string> words) {
  Question question{.host = host, .words = {"internal-launch", "as-user", command, "--json"}};
  question.words.insert(question.words.end(), words.begin(), words.end());
  return question;
}

std::optional<Error> error_of(const Answer& answer) {
  const auto failure = failure_of(answer);
  if (!failure) return std::nullopt;
  std::optional<Error> error = error_in(answer.output);
  // `wait` has a result whatever its status.
  if (!error && answer.output.starts_with('{')) return std::nullopt;
  if (!error) error = Error{Fault::kUnavailable, *failure};
  return fail(error->fault, "{}: {}", answer.host.name(), printable_lines(error->message));
}

std::string pool_id(const PoolHost& host, std::string_view id) { return fmt::format("{}:{}", host.name(), id); }

}  // namespace gpuyard
