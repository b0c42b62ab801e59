#include <gmock/gmock.h>

#include "python_stacks/fake_python.h"

namespace gpuyard::python {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Outcome = PythonStack::Outcome;

std::vector<std::string> functions_in(const PythonStack& stack) {
  std::vector<std::string> functions(stack.frames.size());
  std::ranges::transform(stack.frames, functions.begin(), &PythonFrame::function);
  return functions;
}

/// `<module>` calls `train`, which calls `forward` by another name, which is in `item`.
class EveryPython : public testing::TestWithParam<int> {
 protected:
  FakePython python{GetParam()};
  const Layout& layout = python.layout;
  Address module_frame = python.push_frame(python.add_code({"<module>", "train"}));
  Address train = python.add_code({"train", "model", 20});
  Address train_frame = python.push_frame(train);
  Address forward = python.add_code({"forward", "item", 30});
  Address forward_frame = python.push_frame(forward);
  std::unique_ptr<PythonReader> reader = python.open().or_throw();
};

INSTANTIATE_TEST_SUITE_P(, EveryPython, testing::Range(kOldestMinor, kNewestMinor + 1),
                         testing::PrintToStringParamName());

TEST_P(EveryPython, GivesTheFramesFromTheInsideAndTheCallee) {
  const PythonStack stack = reader->main_thread();
  EXPECT_EQ(reader->version(), fmt::format("3.{}", GetParam()));
  ASSERT_THAT(functions_in(stack), ElementsAre("forward", "train", "<module>"));
  EXPECT_EQ(stack.frames[1].file, "train.py");
  EXPECT_EQ(stack.frames[1].line, 20);
  EXPECT_EQ(stack.callee, "item");
}

TEST_P(EveryPython, DoesNotPairAFrameWithACallerThatKeepsChanging) {
  const Address validate = python.add_code({"validate"});
  int walks = 0;
  python.before_read = [&](Address address) {
    if (address == python.thread)
      python.move_frame(train_frame, ++walks % 3 == 0 ? train : validate, python.call_position());
  };
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kTorn);
}

TEST_P(EveryPython, TriesAgainAtOnceAfterATear) {
  python.put(train_frame + layout.frame.previous, 0xdead0);
  int attempts = 0;
  python.before_read = [&](Address address) {
    if (address == python.runtime + layout.runtime.main_interpreter && ++attempts == 3)
      python.put(train_frame + layout.frame.previous, module_frame);
  };
  EXPECT_EQ(reader->main_thread().frames.size(), 3);
}

TEST_P(EveryPython, RefusesAFrameThatHasReturned) {
  python.move_frame(forward_frame, forward, python.return_position());
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kTorn);
}

TEST_P(EveryPython, RefusesAnInstructionOutsideTheCode) {
  for (const int position : {-2, python.return_position() + 1}) {
    python.move_frame(train_frame, train, position);
    EXPECT_EQ(reader->main_thread().outcome, Outcome::kTorn);
  }
}

TEST_P(EveryPython, RefusesObjectsOfOtherTypes) {
  python.put(forward + layout.code.name, train);
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kTorn);
  python.move_frame(forward_frame, python.add_text(std::string(300, 'x')), 0);
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kTorn);
}

TEST_P(EveryPython, RefusesACycleOfFrames) {
  python.put(module_frame + layout.frame.previous, train_frame);
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kTorn);
}

TEST_P(EveryPython, RefusesAChainThatIsCutShort) {
  int walks = 0;
  python.before_read = [&](Address address) {
    if (address != python.thread) return;
    python.put(train_frame + layout.frame.previous, ++walks % 4 == 0 ? module_frame : 0);
  };
  const PythonStack stack = reader->main_thread();
  EXPECT_TRUE(stack.outcome == Outcome::kTorn || stack.frames.size() == 3);
}

TEST_P(EveryPython, NoticesNewCodeWhoseStringsLieWhereTheOldOnesDid) {
  const Address name = python.add_text("first");
  python.put(train + layout.code.name, name);
  EXPECT_THAT(functions_in(reader->main_thread()), ElementsAre("forward", "first", "<module>"));
  python.put_bytes(name + layout.objects.ascii_text, "later");
  python.renumber(train);
  EXPECT_THAT(functions_in(reader->main_thread()), ElementsAre("forward", "later", "<module>"));
}

TEST_P(EveryPython, KeepsTheInnermostFramesOfStacksThatOutgrowItsCache) {
  for (int depth = 1; depth <= 1200; ++depth) {
    python.push_frame(python.add_code({fmt::format("f{}", depth)}));
    if (depth % 300 != 0) continue;
    const PythonStack stack = reader->main_thread();
    ASSERT_EQ(stack.frames.size(), 256);
    EXPECT_EQ(stack.frames.back().function, fmt::format("f{}", depth - 255));
  }
}

TEST_P(EveryPython, ReadsAKnownStackWithAtMostTwoCallsAFrame) {
  for (int depth = 0; depth < 100; ++depth) python.push_frame(python.add_code({fmt::format("f{}", depth)}));
  reader->main_thread();
  python.reads = 0;
  EXPECT_EQ(reader->main_thread().frames.size(), 103);
  EXPECT_LT(python.reads, 2 * 103 + 30);
}

TEST_P(EveryPython, CutsLongNamesAndMendsOnesThatAreNotText) {
  python.put(train + layout.code.name, python.add_text(std::string(5000, 'x')));
  const Address name = python.add_text(std::string(64, '\0'));
  python.put<std::uint8_t>(name + kTextState, 0x30);
  python.put(name + kObjectLength, 4);
  python.put<std::array<std::uint32_t, 4>>(name + layout.objects.other_text, {0xe9, 0xdc80, 0x1f40d, 0x110000});
  python.put(forward + layout.code.name, name);
  EXPECT_THAT(functions_in(reader->main_thread()),
              ElementsAre("\u00e9\ufffd\U0001f40d\ufffd", std::string(1000, 'x'), "<module>"));
}

TEST_P(EveryPython, FollowsTheThreadThatForked) {
  python.start_thread(5);
  python.push_frame(python.add_code({"worker"}));
  EXPECT_EQ(reader->main_thread().frames.size(), 3);
  python.put(python.runtime + layout.runtime.main_thread_id, 5);
  EXPECT_THAT(functions_in(reader->main_thread()), ElementsAre("worker"));
}

TEST_P(EveryPython, DoesNotTakeAStartingThreadForTheMainOne) {
  python.start_thread(FakePython::kMainThreadId);
  EXPECT_EQ(reader->main_thread().frames.size(), 3);
}

TEST_P(EveryPython, BoundsTheOtherThreads) {
  for (int id = 100; id < 200; ++id) {
    python.start_thread(id);
    python.push_frame(forward);
  }
  EXPECT_EQ(reader->other_threads().size(), 64);
  python.put(python.thread + kThreadNext, python.thread);
  EXPECT_TRUE(reader->other_threads().empty());
}

TEST_P(EveryPython, TellsAnInterpreterThatHasFinishedFromAProcessThatIsGone) {
  python.put(python.runtime + layout.runtime.main_interpreter, 0);
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kNoFrames);
  EXPECT_EQ(python.open().error().fault, Fault::kStarting);
  python.bytes.clear();
  EXPECT_EQ(reader->main_thread().outcome, Outcome::kGone);
}

std::string refusal_of(FakePython& python) {
  const auto reader = python.open();
  return !reader && reader.error().fault == Fault::kUnavailable ? reader.error().message : "";
}

TEST_P(EveryPython, RefusesBuildsThatItDoesNotKnow) {
  python.put(python.symbols["PyCode_Type"] + kTypeInstanceSize, layout.code.size + 8);
  EXPECT_THAT(refusal_of(python), HasSubstr("unknown memory layout"));
  python.symbols["_Py_NegativeRefcount"] = python.runtime;
  EXPECT_THAT(refusal_of(python), HasSubstr("a debug build"));
}

TEST(PythonVersions, OthersAreRefusedByName) {
  FakePython old{9};
  old.symbols.erase("PyCMethod_New");
  EXPECT_THAT(refusal_of(old), HasSubstr("Python 3.8 or older"));

  FakePython recent{14};
  recent.put(recent.runtime + published_offsets(recent.layout).back().place(recent.layout), 56);
  EXPECT_THAT(refusal_of(recent), HasSubstr("unknown memory layout"));
  recent.put(recent.runtime + kPublishedFreeThreaded, 1);
  EXPECT_THAT(refusal_of(recent), HasSubstr("a free-threaded build of Python 3.14"));
  recent.put(recent.symbols["Py_Version"], 0x030e00c1);
  EXPECT_THAT(refusal_of(recent), HasSubstr("a pre-release of Python 3.14"));
  recent.put(recent.symbols["Py_Version"], 0x036300f0);
  EXPECT_THAT(refusal_of(recent), HasSubstr("this is Python 3.99;"));
}

TEST(PythonVersions, AProgramWithoutOneIsNotFound) {
  FakePython python{12};
  python.symbols.erase("Py_IsInitialized");
  EXPECT_EQ(python.open().error().fault, Fault::kNotFound);
  EXPECT_EQ(PythonReader::open(python, "/\n-/ /\n[heap]").error().fault, Fault::kNotFound);
}

}  // namespace
}  // namespace gpuyard::python
