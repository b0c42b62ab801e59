#pragma once

#include <map>

#include "stacks/sorting.h"
#include "stacks/subject.h"

namespace gpuyard {

/// Samples the stacks of one job in rounds. A round reads only a few of its processes, which take turns, so its cost
/// does not grow with the job.
class JobSampler {
 public:
  void follow(const StackOrder& order);
  void add(Pid pid, std::unique_ptr<Subject> subject) { targets_[pid] = {.subject = std::move(subject)}; }

  /// `seconds` is the time that the round stands for.
  void sample(double seconds);
  /// Since the last call.
  StackReport take_report();

  [[nodiscard]] bool has_targets() const { return !targets_.empty(); }
  /// For how long every main thread has been at one line.
  [[nodiscard]] double seconds_unchanged() const { return seconds_unchanged_; }

 private:
  struct Target {
    std::unique_ptr<Subject> subject;
    Subject::Interpreter interpreter;
    int attempts = 0;
    // What its own stack has shown it to be.
    bool is_worker = false;
    int launcher_rounds = 0;  // It is left alone for so many more.
    std::vector<Frame> last_frames;
    std::string children;
    bool awaits_new_workers = false;
    bool has_handed_over = false;
  };
  struct Turn {
    Target* target;
    StackOwner owner;
  };

  void open_some();
  void line_up(std::vector<Turn>& mains, std::vector<Turn>& workers);
  void sample_main(const Turn& turn, double seconds);
  void judge_possible_sync(SortedStack& stack);
  void sample_worker(const Turn& turn, double seconds);
  void note_workers(std::optional<int> gpu, bool are_new);
  void give_up(Pid pid, std::string problem);

  StackOrder order_;
  std::map<Pid, Target> targets_;
  std::size_t main_turn_ = 0;
  std::size_t worker_turn_ = 0;
  double seconds_unchanged_ = 0;
  double possible_syncs_ = 0;  // Their share of the last few dozen samples of main threads.
  int samples_of_mains_ = 0;
  ProfileBuilder stacks_;
  StackReport report_;
  std::vector<Pid> gone_;
};

}  // namespace gpuyard
