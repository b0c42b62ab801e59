#include "cli/launch/search.h"

#include <set>

#include "base/log.h"
#include "base/text.h"

namespace gpuyard {
namespace {

// Beyond this many, a refusal leaves out who has each GPU.
constexpr std::size_t kHostsInFull = 4;

class Search {
 public:
  Search(const Pool& pool, const Order& order) : pool_(pool), order_(order) {}

  std::unique_ptr<Attempt> run() {
    gather_offers();
    auto booked = book_at_once();
    if (!booked && order_.booking.wait) booked = wait_in_lines();
    if (!booked) throw Failure{{Fault::kRefused, reasons("no host can take this now:")}};
    return booked;
  }

  std::unique_ptr<Attempt> hand_over(const std::optional<PoolHost>& only) {
    gather_offers(only);
    // Nobody will see the job fail for want of its files, so the directory counts for more than a free GPU.
    std::ranges::stable_sort(
        candidates_, {}, [](const Candidate& one) { return std::pair{!one.offer.has_directory, !one.offer.fits_now}; });
    std::set<Fault> faults;
    for (const Candidate& candidate : candidates_) {
      if (!candidate.offer.fits_ever && !order_.is_errand) continue;
      auto attempt = std::make_unique<Attempt>(candidate, order_, pool_.patience().deadline);
      attempt->await_outcome();
      if (attempt->stage() == Attempt::Stage::kGranted) start_for_sure(*attempt);
      if (attempt->stage() == Attempt::Stage::kStarted) return attempt;
      faults.insert(attempt->stage() == Attempt::Stage::kRefused ? attempt->fault() : Fault::kUnavailable);
      note_loss(*attempt);
    }
    const Fault usual = candidates_.empty() ? Fault::kUnavailable : Fault::kRefused;
    throw Failure{{faults.size() == 1 ? *faults.begin() : usual, reasons("no host takes this:")}};
  }

 private:
  /// A host that is lost now, or whose daemon is, may have the job, so no other is tried.
  static void start_for_sure(Attempt& attempt) {
    attempt.start();
    const bool is_unsure = attempt.stage() == Attempt::Stage::kFailed ||
                           (attempt.stage() == Attempt::Stage::kRefused && attempt.fault() == Fault::kUnavailable);
    if (!is_unsure) return;
    throw Failure{fail(Fault::kUnavailable, "{}: {}. `gpuyard remote jobs --state waiting,running` tells what it has",
                       attempt.host().name(), printable_lines(attempt.why_not()))};
  }

  void gather_offers(const std::optional<PoolHost>& only = std::nullopt) {
    const std::string wish = to_json(Order{.booking = order_.booking, .directory = order_.directory});
    const char* verb = order_.submits() || order_.is_errand ? "offer-to-submit" : "offer";
    std::vector<Question> questions = pool_.questions({.words = {"internal-launch", verb}, .input = wish});
    if (only) std::erase_if(questions, [&](const Question& one) { return one.host != only; });
    pool_.ask(questions,
              [&](const Answer& answer) { candidates_.push_back({answer.host, from_json<Offer>(answer.output)}); });
    std::ranges::stable_sort(candidates_, is_better, &Candidate::offer);
  }

  /// One after the other, so that no host books in vain.
  std::unique_ptr<Attempt> book_at_once() {
    Order order = order_;
    order.booking.wait = false;
    for (const Candidate& candidate : candidates_) {
      if (!candidate.offer.fits_now) continue;
      auto attempt = std::make_unique<Attempt>(candidate, order, pool_.patience().deadline);
      attempt->await_outcome();
      if (attempt->stage() == Attempt::Stage::kGranted) return attempt;
      note_loss(*attempt);
    }
    return nullptr;
  }

  /// Takes a place in each host's own line, the shortest first.
  std::unique_ptr<Attempt> wait_in_lines() {
    std::vector<std::unique_ptr<Attempt>> attempts;
    for (auto next = candidates_.begin();;) {
      for (; next != candidates_.end() && attempts.size() < pool_.patience().fan_out; ++next) {
        if (next->offer.fits_ever)
          attempts.push_back(std::make_unique<Attempt>(*next, order_, pool_.patience().deadline));
      }
      if (attempts.empty()) return nullptr;
      std::vector<pollfd> watched;
      for (const auto& attempt : attempts)
        watched.insert(watched.end(), {attempt->link().readable(), attempt->link().writable()});
      ::poll(watched.data(), watched.size(), 1000);
      for (auto& attempt : attempts) {
        attempt->advance();
        if (attempt->stage() == Attempt::Stage::kGranted) return std::move(attempt);
        if (attempt->stage() < Attempt::Stage::kGranted) continue;
        note_loss(*attempt);
        attempt.reset();
      }
      std::erase(attempts, nullptr);
    }
  }

  void note_loss(const Attempt& attempt) {
    Offer& offer = std::ranges::find(candidates_, attempt.host(), &Candidate::host)->offer;
    if (attempt.stage() == Attempt::Stage::kRefused) {
      offer.refusal = attempt.why_not();
      return;
    }
    offer.refusal.clear();
    pool_.complain(attempt.host(), attempt.why_not());
  }

  [[nodiscard]] std::string reasons(const std::string& heading) const {
    std::string text;
    for (const auto& [host, offer] : candidates_) {
      if (offer.refusal.empty()) continue;
      const std::size_t shown = candidates_.size() > kHostsInFull ? offer.refusal.find('\n') : std::string::npos;
      text += fmt::format("\n[{}] {}", host.name(), printable_lines(offer.refusal.substr(0, shown)));
    }
    return text.empty() ? "nothing was started, since no host answered" : heading + text;
  }

  const Pool& pool_;
  const Order& order_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::unique_ptr<Attempt> book_in_pool(const Pool& pool, const Order& order) { return Search{pool, order}.run(); }

std::unique_ptr<Attempt> hand_to_pool(const Pool& pool, const Order& order, const std::optional<PoolHost>& only) {
  return Search{pool, order}.hand_over(only);
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  std::ranges::transform(split(text, '\n'), std::back_inserter(lines), printable);
  return join(lines, "\n");
}

}  // namespace gpuyard
