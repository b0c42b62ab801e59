// The thread runs on while its frames are read, so a frame may be paired with a caller that has since moved on. Each
// pair therefore needs evidence: the caller's instruction names the function, or repeated walks have found the pair
// unchanged, in this sample or an earlier one.

#include "stacks/python/thread_stack.h"

#include <algorithm>

namespace gpuyard::python {
namespace {

// Every frame may come with an entry frame, and with the hidden frame that follows `__init__`.
constexpr std::size_t kMostLinks = 3 * kMostFrames;
// A tight loop can show the same wrong pair several times by chance.
constexpr int kConfirmingWalks = 6;
// By how many frames the stack may have grown on a later walk.
constexpr std::size_t kGrowth = 16;
constexpr std::size_t kMostCalleesKept = 8;

struct ShownFrame {
  std::size_t link = 0;  // Its index in the chain.
  std::shared_ptr<Site> site;
};

/// Nothing if a frame is not running code.
std::optional<std::vector<ShownFrame>> frames_to_show(std::span<const FrameLink> chain, CodeSites& sites) {
  std::vector<ShownFrame> shown;
  for (std::size_t index = 0; index < chain.size() && shown.size() < kMostFrames; ++index) {
    const FrameLink& link = chain[index];
    if (link.code == 0) continue;
    auto site = sites.at(link, shown.size());
    if (!site) return std::nullopt;
    if (site->is_prologue && !link.is_generator) continue;
    // A generator stays at its yield while it passes an exception on to the one that it awaits.
    if (site->leaves && (shown.empty() || !link.is_generator)) return std::nullopt;
    shown.push_back({index, std::move(site)});
  }
  return shown;
}

bool is_known_to_call(const Site& outer, const Site& inner) {
  return outer.callee == inner.frame.function ||
         std::ranges::find(outer.seen_calling, inner.function_hash) != outer.seen_calling.end();
}

/// The indices of the frames for whose caller, or lack of one, there is no evidence yet.
std::vector<std::size_t> frames_in_doubt(std::span<const ShownFrame> shown) {
  std::vector<std::size_t> doubted;
  for (std::size_t index = 0; index + 1 < shown.size(); ++index) {
    if (!is_known_to_call(*shown[index + 1].site, *shown[index].site)) doubted.push_back(index);
  }
  if (shown.size() < kMostFrames && !shown.back().site->seen_outermost) doubted.push_back(shown.size() - 1);
  return doubted;
}

void remember_caller(std::span<const ShownFrame> shown, std::size_t index) {
  if (index + 1 == shown.size()) {
    shown[index].site->seen_outermost = true;
    return;
  }
  std::vector<std::size_t>& callees = shown[index + 1].site->seen_calling;
  if (callees.size() == kMostCalleesKept) callees.erase(callees.begin());
  callees.push_back(shown[index].site->function_hash);
}

/// Whether `part` is still in the chain. Its innermost frame may have advanced.
bool still_holds(std::span<const FrameLink> chain, std::span<const FrameLink> part) {
  const FrameLink& first = part.front();
  const auto start = std::ranges::find(chain, first.address, &FrameLink::address);
  if (chain.end() - start < std::ssize(part) || start->code != first.code || start->previous != first.previous)
    return false;
  return std::equal(part.begin() + 1, part.end(), start + 1);
}

}  // namespace

PythonStack read_thread_stack(BoundedMemory& memory, const Interpreter& python, CodeSites& sites, Address thread) {
  const auto torn = [] { return PythonStack{.outcome = PythonStack::Outcome::kTorn}; };
  const auto chain = read_frame_chain(memory, python, thread, kMostLinks);
  if (!chain) return torn();
  if (chain->empty()) return {.outcome = PythonStack::Outcome::kNoFrames};
  const auto shown = frames_to_show(*chain, sites);
  if (!shown || shown->empty()) return torn();

  if (const auto doubted = frames_in_doubt(*shown); !doubted.empty()) {
    const std::size_t first = (*shown)[doubted.front()].link;
    const std::size_t end = (*shown)[std::min(doubted.back() + 1, shown->size() - 1)].link + 1;
    for (int walk = 0; walk < kConfirmingWalks; ++walk) {
      const auto again = read_frame_chain(memory, python, thread, end + kGrowth);
      if (!again || !still_holds(*again, std::span{*chain}.subspan(first, end - first))) return torn();
    }
    for (const std::size_t index : doubted) remember_caller(*shown, index);
  }

  PythonStack stack;
  stack.frames.reserve(shown->size());
  for (const ShownFrame& frame : *shown) stack.frames.push_back(frame.site->frame);
  // Unless the frame stays at the call, it may have been about to enter a Python function.
  if (const ShownFrame& innermost = shown->front(); innermost.link == 0 && !innermost.site->callee.empty()) {
    if (read_frame_chain(memory, python, thread, 1) == std::vector{chain->front()})
      stack.callee = innermost.site->callee;
  }
  return stack;
}

}  // namespace gpuyard::python
