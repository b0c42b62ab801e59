#pragma once

#include <array>
#include <string_view>

#include "model/profile.h"

// What is known of frameworks. To teach gpuyard another, add its rows here and a line to docs/reference/findings.md.

namespace gpuyard {

/// Matches a library's frames. Its file is counted from the package, or from the standard library's folder. In either
/// text, a `*` at the end stands for anything.
struct FramePattern {
  std::string_view file;
  std::string_view function = "*";
};

struct KnownFrame {
  FramePattern pattern;
  Activity kind;
};

// clang-format off
constexpr auto kKnownFrames = [] {
  using enum Activity;
  return std::to_array<KnownFrame>({
      // Python. An executor's and a pool's results are waited for as a loader's are.
      {{"<frozen importlib._bootstrap*"},                                  kImport},
      {{"queue.py", "get"},                                                kLoaderWait},
      {{"multiprocessing/queues.py", "get"},                               kLoaderWait},
      {{"multiprocessing/connection.py", "recv"},                          kLoaderWait},
      {{"multiprocessing/pool.py", "next"},                                kLoaderWait},
      {{"multiprocessing/pool.py", "get"},                                 kLoaderWait},
      {{"concurrent/futures/_base.py", "result"},                          kLoaderWait},
      {{"multiprocessing/pool.py", "__init__"},                            kLoaderStart},
      {{"multiprocessing/pool.py", "terminate"},                           kLoaderStart},
      // Files of weights.
      {{"numpy/lib/*", "save"},                                            kCheckpoint},
      {{"numpy/lib/*", "savez*"},                                          kCheckpoint},
      {{"safetensors/*", "save*"},                                         kCheckpoint},
      {{"joblib/numpy_pickle.py", "dump"},                                 kCheckpoint},
      // PyTorch.
      {{"torch/utils/data/dataloader.py", "_get_iterator"},                kLoaderStart},
      {{"torch/utils/data/dataloader.py", "_shutdown_workers"},            kLoaderStart},
      {{"torch/utils/data/dataloader.py", "_get_data"},                    kLoaderWait},
      {{"torch/utils/data/*"},                                             kLoader},
      {{"torch/serialization.py", "save"},                                 kCheckpoint},
      {{"torch/nn/modules/module.py", "state_dict"},                       kCheckpoint},
      {{"torch/distributed/checkpoint/state_dict_saver.py"},               kCheckpoint},
      {{"torch/_dynamo/convert_frame.py", "_compile"},                     kCompile},
      {{"torch/_inductor/compile_fx.py", "compile_fx*"},                   kCompile},
      {{"torch/_inductor/async_compile.py"},                               kCompile},
      {{"torch/jit/_script.py", "script"},                                 kCompile},
      {{"torch/jit/_trace.py", "trace"},                                   kCompile},
      {{"torch/utils/cpp_extension.py", "load*"},                          kCompile},
      {{"triton/compiler/*"},                                              kCompile},
      {{"triton/runtime/autotuner.py", "_bench"},                          kCompile},
      {{"torch/distributed/distributed_c10d.py"},                          kCollective},
      {{"torch/distributed/_functional_collectives.py"},                   kCollective},
      {{"torch/cuda/*", "synchronize"},                                    kTransfer},
      {{"torch/accelerator/*", "synchronize"},                             kTransfer},
      {{"torch/nn/modules/module.py", "_apply"},                           kTransfer},
      {{"torch/nn/*"},                                                     kModel},
      {{"torch/autograd/*"},                                               kModel},
      {{"torch/optim/*"},                                                  kModel},
      {{"torch/amp/grad_scaler.py"},                                       kModel},
      {{"torch/_dynamo/eval_frame.py"},                                    kModel},
      // Lightning, under both of its names.
      {{"lightning/pytorch/trainer/trainer.py", "save_checkpoint"},        kCheckpoint},
      {{"pytorch_lightning/trainer/trainer.py", "save_checkpoint"},        kCheckpoint},
      {{"lightning/fabric/fabric.py", "save"},                             kCheckpoint},
      {{"lightning/pytorch/loops/fetchers.py"},                            kLoader},
      {{"pytorch_lightning/loops/fetchers.py"},                            kLoader},
      {{"lightning/pytorch/strategies/*", "batch_to_device"},              kTransfer},
      {{"pytorch_lightning/strategies/*", "batch_to_device"},              kTransfer},
      // Hugging Face, and DeepSpeed under it.
      {{"transformers/trainer.py", "_save_checkpoint"},                    kCheckpoint},
      {{"transformers/trainer.py", "save_model"},                          kCheckpoint},
      {{"transformers/*", "save_pretrained"},                              kCheckpoint},
      {{"accelerate/accelerator.py", "save*"},                             kCheckpoint},
      {{"deepspeed/runtime/engine.py", "save_checkpoint"},                 kCheckpoint},
      {{"transformers/trainer.py", "get_batch_samples"},                   kLoader},
      {{"accelerate/data_loader.py"},                                      kLoader},
      {{"datasets/arrow_dataset.py", "__getitem*"},                        kLoader},
      {{"datasets/arrow_dataset.py", "__iter__"},                          kLoader},
      {{"datasets/arrow_dataset.py", "iter"},                              kLoader},
      {{"datasets/iterable_dataset.py", "__iter__"},                       kLoader},
      {{"transformers/trainer.py", "_prepare_input"},                      kTransfer},
      {{"transformers/trainer.py", "training_step"},                       kModel},
      // JAX.
      {{"jax/_src/compiler.py"},                                           kCompile},
      {{"jax/_src/interpreters/partial_eval.py", "trace_to_jaxpr_dyn*"},   kCompile},
      {{"jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module"},         kCompile},
      {{"jax/_src/api.py", "block_until_ready"},                           kTransfer},
      {{"jax/_src/api.py", "device_*"},                                    kTransfer},
      {{"jax/_src/array.py", "block_until_ready"},                         kTransfer},
      {{"jax/_src/array.py", "_value"},                                    kTransfer},
      {{"jax/experimental/multihost_utils.py"},                            kCollective},
      {{"orbax/checkpoint/*", "save"},                                     kCheckpoint},
      {{"orbax/checkpoint/*", "wait_until_finished"},                      kCheckpoint},
      {{"flax/training/checkpoints.py", "save_checkpoint*"},               kCheckpoint},
      {{"grain/*", "__next__"},                                            kLoader},
      {{"jax/_src/pjit.py"},                                               kModel},
      {{"jax/_src/dispatch.py"},                                           kModel},
      {{"optax/*"},                                                        kModel},
      // TensorFlow and Keras.
      {{"tensorflow/python/ops/gen_dataset_ops.py", "iterator_get_next*"}, kLoaderWait},
      {{"tensorflow/python/checkpoint/*", "save"},                         kCheckpoint},
      {{"tensorflow/python/saved_model/save.py"},                          kCheckpoint},
      {{"keras/src/saving/*", "save*"},                                    kCheckpoint},
      {{"tensorflow/python/framework/func_graph.py", "func_graph_from_py_func"}, kCompile},
      {{"tensorflow/python/framework/ops.py", "_numpy"},                   kTransfer},
      {{"tensorflow/python/ops/gen_collective_ops.py"},                    kCollective},
      {{"keras/src/trainers/epoch_iterator.py"},                           kLoader},
      {{"keras/src/backend/*", "train_step"},                              kModel},
      {{"keras/src/layers/layer.py", "__call__"},                          kModel},
      {{"tensorflow/python/eager/execute.py"},                             kModel},
      {{"tensorflow/python/eager/polymorphic_function/*"},                 kModel},
      {{"tensorflow/python/eager/backprop.py"},                            kModel},
  });
}();

/// Methods that are not Python, and so have no frame. They are known by the name that the code calls.
constexpr auto kKnownCallees = std::to_array<Named<Activity>>({
    {Activity::kTransfer, "item"}, {Activity::kTransfer, "cpu"},   {Activity::kTransfer, "cuda"},
    {Activity::kTransfer, "to"},   {Activity::kTransfer, "copy_"},
    {Activity::kTransfer, "block_until_ready"},
    {Activity::kCheckpoint, "dump"},  // pickle's.
});

/// These wait for the GPU if they are called on a tensor, and are plain work on anything else.
constexpr auto kPossibleSyncs = std::to_array<std::string_view>({"float", "tolist"});

/// A thread with one of these has handed its work to another.
constexpr auto kJoinFrames = std::to_array<FramePattern>({{"threading.py", "join"}, {"threading.py", "_shutdown"}});

/// Where several kinds are on one stack, the first of these counts: a copy made for a checkpoint is the checkpoint's.
constexpr std::array kPrecedence{
    Activity::kCheckpoint, Activity::kCompile, Activity::kLoaderStart, Activity::kLoaderWait, Activity::kCollective,
    Activity::kImport,     Activity::kLoader,  Activity::kTransfer,    Activity::kModel};

/// A process with one of these works for another.
constexpr auto kWorkerFrames = std::to_array<FramePattern>({
    {"torch/utils/data/_utils/worker.py", "_worker_loop"},
    {"multiprocessing/pool.py", "worker"},
    {"concurrent/futures/process.py", "_process_worker"},
});

/// A process with one of these only starts others, or keeps house for them.
constexpr auto kLauncherFrames = std::to_array<FramePattern>({
    {"torch/distributed/launcher/api.py"},
    {"torch/multiprocessing/spawn.py", "join"},
    {"torch/_inductor/compile_worker/*", "main"},
    {"accelerate/commands/launch.py"},
    {"deepspeed/launcher/*"},
    {"multiprocessing/resource_tracker.py", "main"},
    {"multiprocessing/forkserver.py", "main"},
});
// clang-format on

}  // namespace gpuyard
