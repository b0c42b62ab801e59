#include "node/health_watch.h"

#include "base/log.h"
#include "base/text.h"
#include "share/card_record.h"
#include "share/survey.h"

namespace gpuyard {

static void describe(Json& json, CardRecord& record) {
  json("uuid", record.uuid);
  json("boot", record.boot);
  json("xids", record.xids);
  json("corrected_errors", record.signs.corrected_errors);
  json("uncorrected_errors", record.signs.uncorrected_errors);
  json("remap_pending", record.signs.remap_pending);
  json("retirement_pending", record.signs.retirement_pending);
  json("asks_for_reset", record.signs.asks_for_reset);
  json("accepted", record.accepted);
}

HealthWatch::HealthWatch(const Host& host, Archive& archive, std::span<const std::string> saved)
    : host_(host), archive_(archive) {
  for (const std::string& text : saved) {
    const auto record = outcome_of([&] { return from_json<CardRecord>(text); });
    if (!record) continue;
    records_[record->uuid] = *record;
    if (record->boot != host.facts().boot) keep({.uuid = record->uuid});
  }
}

void HealthWatch::update() {
  const std::vector<Gpu>& gpus = host_.driver().gpus;
  // A daemon that has let go of the driver counts Xids from 0 again.
  if (gpus.empty()) {
    for (auto& [uuid, seen] : seen_) seen.xid_counts.clear();
  }
  for (const Gpu& gpu : gpus) {
    if (!gpu.identity.mig && !gpu.identity.uuid.empty()) watch(gpu);
  }
}

void HealthWatch::watch(const Gpu& card) {
  // The reading comes first: a reset that it shows was before any Xid that is new.
  CardRecord record = after_reading(record_of(card), card);
  std::vector<LoggedXid> news;
  for (const auto& [code, count] : card.xid_counts) {
    const std::uint64_t before = std::exchange(seen_[card.identity.uuid].xid_counts[code], count);
    if (count <= before) continue;
    news.push_back({host_.date(), card.identity.uuid, card.identity.index, code, count - before});
    record = after_reading(after_xid(std::move(record), code), card);
  }
  keep(record);
  for (const LoggedXid& xid : news) archive_.save([xid](History& history) { history.xids().record(xid); });
  log_changes(card, record);
}

void HealthWatch::log_changes(const Gpu& card, const CardRecord& record) {
  // The driver's watch has told of a card that is silent.
  if (!card.reading || !host_.driver().problem.empty()) return;
  const std::vector<HealthProblem> problems = health_problems(host_.driver(), card, record);
  const std::vector<HealthProblem> before = std::exchange(seen_[card.identity.uuid].problems, problems);
  // By kind, since a count of errors can rise at every look.
  for (const HealthProblem& problem : problems) {
    if (std::ranges::count(before, problem.kind, &HealthProblem::kind) > 0) continue;
    say("GPU {}{}: {}; {}", card.identity.index, problem.makes_unfit() ? " is unfit" : "", problem.text,
        problem.remedy);
  }
  if (unfitness_text(before) && !unfitness_text(problems)) say("GPU {} is fit again", card.identity.index);
}

void HealthWatch::clear(Uid caller, const ClearHealthRequest& request, EventLoop::Task done) {
  if (caller != kRoot && caller != host_.facts().uid)
    throw Failure{fail(Fault::kForbidden, "only root or the daemon's own user can call a GPU fit: tell the admin")};
  std::set<const Gpu*> cards;
  for (const Gpu& gpu : host_.driver().gpus) {
    if (names_gpu(request.gpu, gpu.identity)) cards.insert(&card_of(host_.driver(), gpu));
  }
  if (cards.size() != 1) {
    throw Failure{fail(Fault::kNotFound, "{} is not one of this machine's GPUs: write an index from `gpuyard gpus`",
                       quote(request.gpu))};
  }
  const Gpu& card = **cards.begin();
  say("GPU {}: uid {} has cleared its Xids{}", card.identity.index, raw(caller),
      request.force ? ", and accepts what it reports" : "");
  keep(after_clearing(record_of(card), card, request.force));
  archive_.after_earlier_work(std::move(done));
}

CardRecord HealthWatch::record_of(const Gpu& card) const {
  const auto found = records_.find(card.identity.uuid);
  return found == records_.end() ? CardRecord{card.identity.uuid, host_.facts().boot} : found->second;
}

void HealthWatch::keep(const CardRecord& record) {
  const auto kept = records_.find(record.uuid);
  if (kept == records_.end() ? record.is_empty() : kept->second == record) return;
  std::optional<std::string> value;
  if (record.is_empty()) {
    records_.erase(kept);
  } else {
    records_[record.uuid] = record;
    value = to_json(record);
  }
  archive_.save([name = fmt::format("{}/{}", kSettingsFolder, record.uuid), value](History& history) {
    history.settings().stage(name, value);
  });
}

}  // namespace gpuyard
