#include "cli/launch/search.h"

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
    if (!booked) throw Failure{{Fault::kRefused, reasons()}};
    return booked;
  }

 private:
  void gather_offers() {
    const std::string wish = to_json(Order{.booking = order_.booking, .directory = order_.directory});
    pool_.ask(pool_.questions({.words = {"internal-launch", "offer"}, .input = wish}),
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

  [[nodiscard]] std::string reasons() const {
    std::string text;
    for (const auto& [host, offer] : candidates_) {
      if (offer.refusal.empty()) continue;
      const std::size_t shown = candidates_.size() > kHostsInFull ? offer.refusal.find('\n') : std::string::npos;
      text += fmt::format("\n[{}] {}", host.name(), printable_lines(offer.refusal.substr(0, shown)));
    }
    return text.empty() ? "nothing was started, since no host answered" : "no host can take this now:" + text;
  }

  const Pool& pool_;
  const Order& order_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::unique_ptr<Attempt> book_in_pool(const Pool& pool, const Order& order) { return Search{pool, order}.run(); }

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  std::ranges::transform(split(text, '\n'), std::back_inserter(lines), printable);
  return join(lines, "\n");
}

}  // namespace gpuyard
