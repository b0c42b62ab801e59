#include <mutex>
#include <thread>

#include "api/messages.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/genv/plumbing_commands.h"
#include "cli/remote/remote_commands.h"
#include "formats/genv_state.h"
#include "metrics/genv_families.h"

namespace gpuyard {
namespace {

constexpr Duration kShortestMonitorPause = 1s;

Question smi_question(const PoolHost& host) {
  return {.host = host,
          .words = {"--query-gpu=index,temperature.gpu,utilization.gpu,memory.used,memory.total",
                    "--format=csv,noheader,nounits"},
          .program = "nvidia-smi"};
}

NodeStatus node_from_smi(std::string_view text) {
  NodeStatus node;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> cells = split(line, ',');
    const auto index = cells.size() == 5 ? to_number<std::uint16_t>(trim(cells[0])) : std::nullopt;
    if (!index) continue;
    const auto size = [](std::string_view cell) {
      const auto mebibytes = to_number<std::uint32_t>(trim(cell));
      return mebibytes ? std::optional{Bytes{*mebibytes * (1_MiB).count}} : std::nullopt;
    };
    node.gpus.push_back({.index = *index,
                         .utilization_percent = to_number<double>(trim(cells[2])),
                         .memory_used = size(cells[3]),
                         .memory_total = size(cells[4]),
                         .temperature_celsius = to_number<double>(trim(cells[1]))});
  }
  return node;
}

/// Environments come from gpuyard or Genv, and the cards' readings from gpuyard or else nvidia-smi.
std::string pool_metrics_page(const Pool& pool) {
  std::vector<GenvMachine> machines;
  std::vector<Question> about_cards;
  const Question about_use{.words = {"usage", "snapshot"}, .as_root = true};
  for (const Answer& answer : ask_hosts(pool.questions(about_use), pool.patience())) {
    const auto failure = failure_of(answer);
    const auto snapshot =
        failure ? Error{Fault::kUnavailable, *failure} : read_genv_state(answer.output, GenvPart::kAll);
    if (!snapshot && !answer.lacks_program) {
      pool.complain(answer.host, printable(snapshot.error().message));
      continue;
    }
    machines.push_back({answer.host.name(), snapshot ? std::optional{*snapshot} : std::nullopt});
    about_cards.push_back(snapshot && !answer.is_genv ? Question{.host = answer.host, .words = {"gpus", "--json"}}
                                                      : smi_question(answer.host));
  }
  pool.ask(about_cards, [&](const Answer& answer) {
    GenvMachine& machine = *std::ranges::find(machines, answer.host.name(), &GenvMachine::hostname);
    machine.node = answer.output.starts_with('{') ? from_json<NodeStatus>(answer.output) : node_from_smi(answer.output);
  });
  return genv_metrics_page(machines);
}

/// A host that hangs takes longer than a scrape may, so a scrape gets the last round's page.
class PoolMetrics {
 public:
  explicit PoolMetrics(Pool pool) : pool_(std::move(pool)), page_(pool_metrics_page(pool_)) {}

  [[noreturn]] void keep_fresh(Duration pause) {
    for (;;) {
      std::this_thread::sleep_for(pause);
      Result<std::string> page = fresh_page();
      const std::scoped_lock lock{mutex_};
      page_ = std::move(page);
    }
  }

  Result<std::string> page() {
    const std::scoped_lock lock{mutex_};
    return page_;
  }

 private:
  [[nodiscard]] Result<std::string> fresh_page() const {
    try {
      return pool_metrics_page(pool_);
    } catch (const Failure& failure) {
      return failure.error;
    } catch (const Exit& exit) {
      ::_exit(exit.status);
    }
  }

  Pool pool_;
  std::mutex mutex_;
  Result<std::string> page_;
};

}  // namespace

int remote_monitor_command(Arguments& arguments, const PoolFlags& flags, MetricsServer serve) {
  MonitorFlags monitor = parse_monitor_flags(arguments);
  const Duration pause = std::max(std::exchange(monitor.interval, 0s), kShortestMonitorPause);
  const auto metrics = std::make_shared<PoolMetrics>(Pool{flags});
  std::thread{[metrics, pause] { metrics->keep_fresh(pause); }}.detach();
  // Without destructors, since that thread may be in a round.
  ::_exit(serve(monitor, [metrics] { return metrics->page(); }));
}

}  // namespace gpuyard
