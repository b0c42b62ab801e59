#include "model/waste.h"

#include "base/text.h"

namespace gpuyard {

Result<Grouping> parse_grouping(std::string_view text) {
  if (const auto grouping = from_name<Grouping>(lower_case(trim(text)))) return *grouping;
  return fail(Fault::kInvalid, "cannot group by {}: choose user, partition or account", quote(text));
}

Result<Period> WasteFilter::range(WallTime now) const {
  const WallTime to = until.value_or(now);
  const WallTime from = since.value_or(to - std::chrono::days{30});
  if (from < to) return Period{from, to};
  return fail(Fault::kInvalid, "the range would begin at {} and end at {}: give a 'since' that is before {}",
              rfc3339(from), rfc3339(to), until ? "'until'" : "now");
}

}  // namespace gpuyard
