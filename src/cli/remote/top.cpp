#include <atomic>
#include <semaphore>

#include "cli/output.h"
#include "cli/remote/remote_commands.h"
#include "cli/top/top_command.h"

namespace gpuyard {
namespace {

struct HostPicture {
  std::string host;
  top::Picture picture;
};

void describe(Json& json, HostPicture& one) {
  json("host", one.host);
  describe(json, one.picture);
}

Question picture_question(top::Past past) {
  Question question{.words = {"top", "--json"}};
  if (past == top::Past::kLeftOut) question.words.emplace_back("--no-history");
  return question;
}

/// What the feeds' threads share.
class PoolPictures {
 public:
  explicit PoolPictures(const Patience& patience)
      : patience_(patience), turns_(static_cast<std::ptrdiff_t>(patience.fan_out)) {}

  Result<top::Picture> fetch(const PoolHost& host, top::Past past) {
    Question question = picture_question(past);
    question.host = host;
    const Answer answer = ask_in_turn(question);
    if (const auto failure = failure_of(answer)) return Error{Fault::kUnavailable, *failure};
    auto picture = from_json<top::Picture>(answer.output);
    any_came_ = true;
    return picture;
  }

  [[nodiscard]] bool any_came() const { return any_came_; }

 private:
  Answer ask_in_turn(const Question& question) {
    turns_.acquire();
    const auto release = [](auto* turns) { turns->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(release)> turn{&turns_};
    return ask_hosts({&question, 1}, patience_).front();
  }

  Patience patience_;
  std::counting_semaphore<> turns_;
  std::atomic<bool> any_came_ = false;
};

int print_pool_pictures(const Pool& pool, top::Past past) {
  std::vector<HostPicture> pictures;
  const Turnout turnout = pool.ask(pool.questions(picture_question(past)), [&](const Answer& answer) {
    pictures.push_back({answer.host.name(), from_json<top::Picture>(answer.output)});
  });
  print(to_json(PoolList<HostPicture>{"hosts", pictures, turnout.failed}) + "\n");
  return turnout.exit_status();
}

}  // namespace

int remote_top_command(Arguments& arguments, const PoolFlags& flags) {
  top::Options options;
  bool json = false;
  bool no_history = false;
  options.declare(arguments);
  arguments.flag("--json", json, "Print the hosts' data once, as JSON");
  arguments.flag("--no-history", no_history, "With --json, leave out the recent readings, which take longest");
  arguments.footer("Each update logs in to each host, so here the interval is 5s unless given.");
  arguments.parse();
  if (!options.interval) options.interval = "5s";
  const Pool pool{flags};
  if (json) return print_pool_pictures(pool, no_history ? top::Past::kLeftOut : top::Past::kWanted);
  const auto pictures = std::make_shared<PoolPictures>(pool.patience());
  std::vector<top::Feed> feeds;
  for (const PoolHost& host : pool.hosts())
    feeds.push_back({host.name(), [pictures, host](top::Past past) { return pictures->fetch(host, past); }});
  const int status = top::show_machines(feeds, options);
  return pictures->any_came() && !flags.exit_on_error ? 0 : status;
}

}  // namespace gpuyard
