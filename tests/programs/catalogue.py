"""The programs, and what a right diagnosis says of each. The answers come from what the programs do."""

from __future__ import annotations

from dataclasses import dataclass

VARIANTS = (1, 2, 3)


@dataclass(frozen=True)
class Case:
    """Its program is scripts/NAME.py. A healthy one has no codes."""

    name: str
    codes: tuple[str, ...] = ()
    # For each variant, the function that `where` should name first. "a|b" accepts either.
    functions: tuple[str, ...] = ()
    advice: str = ""  # A phrase that the advice must contain. The fixed form does what it says.
    ranks: int = 1
    threads: tuple[int, ...] = (1, 1, 1)  # OMP_NUM_THREADS for each variant; the fixed form has 1.
    neighbours: tuple[int, ...] = (0, 0, 0)  # Busy processes outside the job, on its cores; the fixed form has none.
    needs_disk: bool = False  # Its fault is real only on a block device.

    @property
    def hangs(self) -> bool:
        return "hung" in self.codes

    @property
    def idles(self) -> bool:
        """Its fault is outside the training loop, so its speed is that of the whole job."""
        return bool({"slow-start", "idle-tail"} & set(self.codes))


ONE_CORE = ("single-core-bound",)
WORKERS = ("cpu-bound",)
STALLED = ("stalled",)
TRANSFER = ("transfer-bound",)
SAVING = ("checkpoint-bound",)

FAULTS = (
    Case("main_decoding", ONE_CORE, ("decode_image", "tokenize", "spectrogram"), "num_workers"),
    Case("cpu_metrics", ONE_CORE, ("roc_auc", "edit_distance", "confusion_matrix"), "less often"),
    Case("python_loops", ONE_CORE, ("sample_negatives", "match_anchors", "roll_out"), "vectori"),
    Case("collecting_garbage", ONE_CORE, ("free_memory", "on_batch_end", "clean_up"), "less often"),
    Case("few_workers", WORKERS, ("spectrogram", "decode_image", "tokenize"), "num_workers"),
    Case("heavy_augmentation", WORKERS, ("resize", "elastic_warp", "build_neighbour_graph"), "beforehand"),
    Case("slow_collate", WORKERS, ("pad_batch", "mask_tokens", "__call__"), "do less"),
    # The thread is a busy worker, and it is also the main process that is held to one core.
    Case("slow_prefetch", WORKERS + ONE_CORE, ("decode_image", "spectrogram", "decode_image"), "num_workers"),
    Case("network_storage", STALLED, ("fetch_object", "read_from_share", "download_shard"), "local"),
    Case("slow_disk", STALLED, ("read_record", "update_cache", "load_volume"), "memory", needs_disk=True),
    Case("main_storage", STALLED, ("download", "query_features", "open_image"), "num_workers"),
    Case("shared_handle", STALLED, ("read_slice", "look_up", "run_query"), "lock"),
    Case("slow_logger", STALLED, ("log_metrics", "publish", "sync_run"), "less often"),
    Case("item_each_step", TRANSFER, ("train_epoch", "record_losses", "gradient_norm"), ".item()"),
    Case("synchronize_each_step", TRANSFER, ("read_clock", "lap", "check_finite"), "steps"),
    Case("large_copies", TRANSFER, ("keep_activations", "mirror_weights", "collect_predictions"), "on the GPU"),
    Case("frequent_checkpoints", SAVING, ("save_checkpoint", "write_safely", "keep"), "less often"),
    Case("frequent_dumps", SAVING, ("dump_state", "export_weights", "archive"), "less often"),
    Case(
        "restarting_workers",
        ("loader-restarts",),
        ("run_epoch", "run_epoch|build_index", "run_epoch|connect"),
        "persistent_workers=True",
    ),
    Case(
        "many_threads",
        ("too-many-threads",),
        ("normalize", "color_jitter", "normalize"),
        "OMP_NUM_THREADS",
        threads=(32, 64, 16),
    ),
    Case(
        "crowded_cores", ("cpu-contended",), ("decode_image", "spectrogram", "tokenize"), "cores", neighbours=(6, 8, 12)
    ),
    Case(
        "slow_rank", ("gpu-imbalance",), ("filter_long_documents", "write_summaries", "render_samples"), "rank", ranks=2
    ),
    Case("slow_imports", ("slow-start",), ("<module>", "build_model", "load_plugins"), "import"),
    Case("slow_preparation", ("slow-start",), ("build_vocabulary", "compute_statistics", "download_dataset"), "once"),
    Case("idle_ending", ("idle-tail",), ("upload_results", "plot_embeddings", "pack_outputs"), "GPU"),
    Case("deadlock", ("hung",), ("wait_for_uploads", "update_best_score", "read_evaluation"), "rank", ranks=2),
    Case("stuck_worker", ("hung",), ("fetch_record", "acquire_connection", "wait_for_shard"), "timeout"),
)

HEALTHY = (
    Case("steady"),
    Case("fed_by_workers"),
    Case("hidden_latency"),
    Case("overlapped_decoding"),
    Case("validation"),
    Case("rare_checkpoints"),
    Case("warm_up"),
    Case("two_ranks", ranks=2),
    Case("long_kernels"),
    Case("short_epochs"),
    Case("background_logger"),
)

CASES = {case.name: case for case in (*FAULTS, *HEALTHY)}


@dataclass(frozen=True)
class Trial:
    """One run of a program."""

    case: Case
    variant: int
    fixed: bool = False

    @property
    def name(self) -> str:
        return f"{self.case.name}:{self.variant}" + (":fixed" if self.fixed else "")

    @property
    def hangs(self) -> bool:
        return self.case.hangs and not self.fixed

    @property
    def threads(self) -> int:
        return 1 if self.fixed else self.case.threads[self.variant - 1]

    @property
    def neighbours(self) -> int:
        return 0 if self.fixed else self.case.neighbours[self.variant - 1]
