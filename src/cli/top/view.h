#pragma once

#include "cli/top/picture.h"

namespace gpuyard::top {

enum class Order { kByGpu, kByFinding, kByUser };

/// What the keys have chosen.
struct View {
  enum class Page { kOverview, kGpus, kJob };

  Page page = Page::kOverview;
  Order order = Order::kByGpu;
  std::optional<std::string> chosen;     // An entry's key, so the choice stays with a job as others come and go.
  int scrolled = 0;                      // Lines of the job's page.
  Duration span = 2min;                  // Of the graphs.
  std::optional<std::string> to_cancel;  // The key of the entry about which the last line asks.
  std::string remark;                    // On the last line, until the next key.
};

/// A line of the job list: a job, or a process that is on GPUs without a booking.
struct Entry {
  std::string key;
  const Machine* machine = nullptr;
  RunningJob job;
  std::vector<const GpuStatus*> gpus;

  /// Higher for a worse first finding.
  [[nodiscard]] int concern() const { return job.findings.empty() ? -1 : raw(job.findings.front().severity); }
};

std::vector<Entry> entries_of(std::span<const Machine> machines, Order order);
std::optional<int> chosen_place(std::span<const Entry> entries, const View& view);

enum class Key {
  kUp,
  kDown,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kEnter,
  kEscape,
  kGpus,
  kSort,
  kLonger,
  kShorter,
  kCancel,
  kYes,
  kNo,
  kQuit
};

/// The keys in what a terminal sent. Other keys' sequences are skipped whole.
std::vector<Key> keys_in(std::string_view bytes);
/// The job that this key confirms is to be cancelled, if it does.
const Entry* confirmed_by(const View& view, Key key, std::span<const Entry> entries);
View after_key(View view, Key key, std::span<const Entry> entries);

}  // namespace gpuyard::top
