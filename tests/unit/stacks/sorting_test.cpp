#include "stacks/frames.h"

namespace gpuyard {
namespace {

using enum Activity;

Activity kind_of(std::vector<PythonFrame> frames, std::string callee = "") {
  frames.insert(frames.begin(), own("<module>"));
  return sort_stack(stack_of(std::move(frames), std::move(callee))).kind;
}

const PythonFrame kForward = installed("torch/nn/modules/module.py", "_call_impl");
const PythonFrame kImporting{"<frozen importlib._bootstrap>", "_find_and_load", 1};

TEST(Sorting, KnowsEachFramework) {
  EXPECT_EQ(sort_stack(waiting_for_workers()).kind, kLoaderWait);
  EXPECT_EQ(kind_of({kForward, own("forward")}), kModel);
  EXPECT_EQ(kind_of({installed("torch/distributed/distributed_c10d.py", "barrier")}), kCollective);
  EXPECT_EQ(kind_of({installed("lightning/pytorch/trainer/trainer.py", "save_checkpoint")}), kCheckpoint);
  EXPECT_EQ(kind_of({installed("transformers/trainer.py", "get_batch_samples")}), kLoader);
  EXPECT_EQ(kind_of({installed("jax/_src/pjit.py", "cache_miss"),
                     installed("jax/_src/compiler.py", "compile_or_get_cached")}),
            kCompile);
  EXPECT_EQ(kind_of({installed("tensorflow/python/ops/gen_dataset_ops.py", "iterator_get_next")}), kLoaderWait);
  EXPECT_EQ(kind_of({own("accuracy"), installed("sklearn/metrics/_ranking.py", "roc_auc_score")}), kOwnCode);
}

TEST(Sorting, GoesByWhatTheWorkIsFor) {
  EXPECT_EQ(kind_of({own("step")}, "item"), kTransfer);
  EXPECT_EQ(kind_of({installed("torch/serialization.py", "save")}, "cpu"), kCheckpoint);
  EXPECT_EQ(kind_of({installed("torch/utils/data/_utils/fetch.py", "fetch"), kForward}), kLoader);
  EXPECT_EQ(kind_of({installed("torch/_dynamo/convert_frame.py", "_compile"), kImporting}), kCompile);
  EXPECT_EQ(kind_of({kImporting, own("<module>"), kImporting, installed("torch/__init__.py", "<module>")}), kImport);
  EXPECT_EQ(kind_of({kImporting, own("<module>")}), kOwnCode);
  EXPECT_EQ(kind_of({kImporting, own("<module>"), kForward}), kModel);
  // This one saves memory, and writes nothing.
  EXPECT_EQ(kind_of({kForward, installed("torch/utils/checkpoint.py", "checkpoint")}), kModel);
}

TEST(Sorting, DoesNotTakeTheUsersFileForALibrarys) {
  EXPECT_EQ(kind_of({{"queue.py", "get", 1}}), kOwnCode);
  EXPECT_EQ(kind_of({{"/home/ada/torch/serialization.py", "save", 1}}), kOwnCode);
}

TEST(Sorting, LeavesOutTheFramesThatAWorkerGotFromItsParent) {
  const SortedStack idle = sort_stack(in_a_worker({standard("multiprocessing/queues.py", "get")}));
  EXPECT_TRUE(idle.is_worker);
  EXPECT_FALSE(idle.has_own_code());
  EXPECT_EQ(kind_for_worker(idle), kOther);
  EXPECT_EQ(kind_for_worker(sort_stack(fetching())), kLoader);
  EXPECT_EQ(kind_for_worker(sort_stack(in_a_worker({own("open_database")}))), kLoaderStart);
}

TEST(Sorting, NamesLibrariesAndCountsTypedCodeAsTheUsers) {
  const SortedStack sorted = sort_stack(stack_of({{"<string>", "<module>", 1},
                                                  standard("json/__init__.py", "dumps"),
                                                  installed("PIL/Image.py", "resize"),
                                                  installed("six.py", "b")}));
  std::vector<std::string> libraries;
  std::ranges::transform(sorted.frames, std::back_inserter(libraries), &Frame::library);
  EXPECT_THAT(libraries, testing::ElementsAre("", "python", "PIL", "six"));
}

}  // namespace

}  // namespace gpuyard
