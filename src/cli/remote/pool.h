#pragma once

#include <functional>

#include "base/json.h"
#include "cli/arguments.h"
#include "remote/asking.h"

namespace gpuyard {

/// The flags of `remote` itself, which stand before its subcommand.
struct PoolFlags {
  std::optional<std::string> hosts;
  std::optional<std::string> host_file;
  std::optional<std::string> user;
  std::optional<std::string> timeout;
  std::optional<std::string> fan_out;
  bool exit_on_error = false;
  bool quiet = false;

  void declare(Arguments& arguments);
};

struct FailedHost {
  std::string host;
  std::string problem;
};

void describe(Json& json, FailedHost& failed);

struct FailedHosts {
  std::vector<FailedHost> hosts;
  bool none_answered = false;
};

/// The field `failed` of a listing, and its `error` if no host answered.
void describe(Json& json, FailedHosts& failed);

struct Turnout {
  std::size_t answered = 0;
  FailedHosts failed;

  [[nodiscard]] int exit_status() const { return answered == 0 ? 1 : 0; }
};

/// A listing's `--json`.
template <class Item>
struct PoolList {
  std::string_view key;
  std::vector<Item> items;
  FailedHosts failed;

  friend void describe(Json& json, PoolList& list) {
    describe(json, list.failed);
    json(list.key, list.items);
  }
};

/// Each line of what a host said, printable and after `[HOST] `.
std::string host_lines(const PoolHost& host, std::string_view text);

/// The hosts that a command is about, and how it treats those that fail.
class Pool {
 public:
  /// Throws Failure if the flags, the host file or the configuration are wrong, or name no host.
  explicit Pool(const PoolFlags& flags);

  [[nodiscard]] const std::vector<PoolHost>& hosts() const { return hosts_; }
  [[nodiscard]] const Patience& patience() const { return patience_; }

  /// The same for every host.
  [[nodiscard]] std::vector<Question> questions(Question question) const;
  /// The job's id follows `words`. `ID` is a question for every host, and `HOST:ID` for that one.
  [[nodiscard]] std::vector<Question> questions_about(const std::string& job, std::vector<std::string> words) const;

  /// Calls `take` with each good answer, in the hosts' order. A host that fails, or on whose
  /// answer `take` throws Failure, costs a line.
  Turnout ask(std::span<const Question> questions, const std::function<void(const Answer&)>& take) const;
  /// The same for answers that have come.
  Turnout hear(std::span<const Answer> answers, const std::function<void(const Answer&)>& take) const;

  /// The line about a host that failed, unless -q. With -e it then ends the command.
  void complain(const PoolHost& host, std::string_view problem) const;

 private:
  std::vector<PoolHost> hosts_;
  Patience patience_;
  bool exit_on_error_;
  bool quiet_;
};

}  // namespace gpuyard
