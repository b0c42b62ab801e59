#include "node/wall/exempt_users.h"

#include "base/text.h"

namespace gpuyard {
namespace {

constexpr Duration kBetweenLookUps = 10min;
constexpr Duration kBetweenFailedLookUps = 10s;

struct SavedExemptions {
  std::string names;  // Their checksum, since the answer is good only for the same ones.
  std::vector<Uid> uids;
};

void describe(Json& json, SavedExemptions& saved) {
  json("names", saved.names);
  json("uids", saved.uids);
}

std::string checksum_of(const Roll& names) {
  return checksum_text(join(names.users, ",") + ":" + join(names.groups, ","));
}

}  // namespace

void ExemptUsers::follow(const Roll& names) {
  if (names == names_ && loop_.now() < next_look_up_) return;
  names_ = names;
  next_look_up_ = Instant::max();
  if (names == Roll{}) {
    uids_.emplace();
    return;
  }
  if (const auto saved = outcome_of([&] { return from_json<SavedExemptions>(saved_); });
      !uids_ && saved && saved->names == checksum_of(names))
    uids_ = saved->uids;
  accounts_.list(names, [this, names](const std::optional<std::vector<Uid>>& answer) {
    if (names == names_) take(answer);
  });
}

void ExemptUsers::take(const std::optional<std::vector<Uid>>& answer) {
  next_look_up_ = loop_.now() + (answer ? kBetweenLookUps : kBetweenFailedLookUps);
  if (!answer) return;
  uids_ = answer;
  wake_();
  const std::string text = to_json(SavedExemptions{checksum_of(names_.value_or(Roll{})), *answer});
  if (std::exchange(saved_, text) != text)
    archive_.save([text](History& history) { history.settings().stage(kSetting, text); });
}

}  // namespace gpuyard
