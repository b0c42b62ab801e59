// The thread runs on while its frames are read, so a frame may be paired with a caller that has since moved on. Each
// pair therefore needs evidence: the caller's instruction names the function, or later walks find the pair unchanged.

#include "stacks/python/thread_stack.h"

#include <algorithm>

namespace gpuyard::python {
namespace {

// Every frame may come with an entry frame, and with the hidden frame that follows `__init__`.
constexpr std::size_t kMostLinks = 3 * kMostFrames;

// A tight loop can show the same wrong pair twice by chance, so the top of the stack is walked several times more.
constexpr std::size_t kFastChangingLinks = 8;
constexpr int kExtraWalks = 4;

struct ShownFrame {
  std::size_t link = 0;  // Its index in the chain.
  std::shared_ptr<const Site> site;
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
    if (site->leaves) return std::nullopt;
    shown.push_back({index, std::move(site)});
  }
  return shown;
}

bool is_evidently_called_by(const Site& inner, const Site& outer) {
  if (!outer.callee.empty() && outer.callee == inner.frame.function) return true;
  // A comprehension or a lambda has no name, but shares its line with what runs it.
  return inner.frame.function.starts_with('<') && inner.frame.line == outer.frame.line &&
         inner.frame.file == outer.frame.file;
}

/// The index in the chain of the innermost frame whose caller is in doubt, or else of the outermost.
std::size_t first_in_doubt(std::span<const ShownFrame> shown) {
  std::size_t index = 0;
  while (index + 1 < shown.size() && is_evidently_called_by(*shown[index].site, *shown[index + 1].site)) ++index;
  return shown[index].link;
}

/// Whether `part` is still in the chain. Its innermost frame may have advanced.
bool still_holds(std::span<const FrameLink> chain, std::span<const FrameLink> part) {
  const auto start = std::ranges::find(chain, part.front().address, &FrameLink::address);
  if (chain.end() - start < std::ssize(part) || start->code != part.front().code) return false;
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

  const std::size_t doubted = first_in_doubt(*shown);
  const auto part = std::span{*chain}.subspan(doubted, shown->back().link - doubted + 1);
  const auto again = read_frame_chain(memory, python, thread, shown->back().link + 1 + kFastChangingLinks);
  if (!again || !still_holds(*again, part)) return torn();
  if (doubted < kFastChangingLinks && part.size() > 1) {
    const auto top = part.first(std::min(part.size(), kFastChangingLinks - doubted + 1));
    for (int walk = 0; walk < kExtraWalks; ++walk) {
      const auto latest = read_frame_chain(memory, python, thread, kFastChangingLinks + 4);
      if (!latest || !still_holds(*latest, top)) return torn();
    }
  }

  PythonStack stack;
  stack.frames.reserve(shown->size());
  for (const ShownFrame& frame : *shown) stack.frames.push_back(frame.site->frame);
  // Unless the frame has stayed at the call, it may have been about to enter a Python function.
  if (shown->front().link == 0 && again->front() == chain->front()) stack.callee = shown->front().site->callee;
  return stack;
}

}  // namespace gpuyard::python
