#pragma once

#include "history/ledger.h"

namespace gpuyard {

/// Sums and ranks the ledger's charges over a range of time.
class LedgerReader {
 public:
  struct Ranked {
    Charge charge;
    Tally tally;
  };

  explicit LedgerReader(Database& database) : database_(database) {}

  /// An answer counts `current` in place of `outdated`.
  struct Amendments {
    Ledger::Entries outdated;
    std::vector<Charge> current;
  };
  std::map<std::string, Tally, std::less<>> sums(const WasteFilter& filter, Period range, const Amendments& amendments);
  /// The jobs with the most idle time within the range.
  std::vector<Ranked> worst(const WasteFilter& filter, Period range, const Amendments& amendments, std::size_t count);

 private:
  void each_overlapping(const WasteFilter& filter, Period period, Duration least_idle,
                        const std::function<void(std::int64_t, const Charge&)>& take);

  Database& database_;
};

}  // namespace gpuyard
