#pragma once

#include <gmock/gmock.h>

#include <set>

#include "shim/details.h"
#include "shim/lists.h"
#include "shim/table.h"

namespace gpuyard::shim {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr Bytes kFourGigabytes{4'000'000'000};  // 3814 MiB.
constexpr std::optional<Bytes> kWhole;

inline View view_of(std::map<Place, std::optional<Bytes>> fractions, const std::set<int>& pids = {}) {
  View view{std::move(fractions), [pids](Pid pid) { return pids.contains(raw(pid)); }};
  view.card_count = view.cards().size();
  return view;
}

inline std::string table_seen(std::string_view table, const View& view) {
  return rewrite_table(table, view, usage_in_table(table, view).shares);
}

}  // namespace gpuyard::shim
