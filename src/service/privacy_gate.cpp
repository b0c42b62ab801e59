#include "service/privacy_gate.h"

#include "api/usage_messages.h"

namespace gpuyard {

void let_through(const GatedCall& call) { call.answer(call.caller, call.line, call.reply); }

void finish_own_job(const GatedCall& call) {
  call.answer(call.caller, call.line, [call](std::string line) {
    const auto error = error_in(line);
    const bool hidden = error ? error->fault == Fault::kNotFound : from_json<JobReport>(line).user != call.user;
    call.reply(hidden ? error_line({Fault::kNotFound, "you have no such job"}) : std::move(line));
  });
}

void own_partitions(const GatedCall& call) {
  call.ask(call.line, [](const GatedCall& asked, const std::string& line) {
    auto list = from_json<OwnerList>(line);
    std::erase_if(list.owners, [&](const Owner& owner) { return owner.user != asked.user; });
    asked.reply(to_json(std::move(list)));
  });
}

void own_usage(const GatedCall& call) {
  const JobsRequest running{{.user = call.user, .since = wall_now()}, {"jobs", "id"}};
  call.ask(request_line(running), [](const GatedCall& listed, const std::string& jobs) {
    listed.ask(listed.line, [own = from_json<JobList>(jobs).jobs](const GatedCall& asked, const std::string& line) {
      auto list = from_json<UsageList>(line);
      std::erase_if(list.jobs,
                    [&](const JobUsage& job) { return std::ranges::count(own, job.id, &JobReport::id) == 0; });
      asked.reply(to_json(std::move(list)));
    });
  });
}

void as_peer(const GatedCall& call) {
  if (call.caller.web)
    throw Failure{fail(Fault::kForbidden, "jobs are private here, and only admins may ask for that")};
  let_through(call);
}

}  // namespace gpuyard
