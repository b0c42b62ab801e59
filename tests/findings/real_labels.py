"""What the real traces show. No source says what limited a job: these are model-labelled, from the numbers alone."""

from cases import NOTHING, Health, Label, healthy, troubled, unclear

NO_ADVICE = Label(Health.HEALTHY, (NOTHING, "healthy"))
ONE_CORE = troubled("single-core-bound", "small-workload")
SMALL = troubled("small-workload", "cpu-bound", "single-core-bound")
# Between a load that is plainly low and one that is plainly high.
MIDDLING = ("gpu-low", "cpu-bound", "healthy", NOTHING)

LABELS: dict[str, tuple[Label, str]] = {
    "milabench/davit_large-multi.0": (troubled("gpu-imbalance"), "GPU 0 averages 42 %, its peers 64 to 75 %"),
    "milabench/dlrm.0": (troubled("small-workload", "gpu-low"), "eight GPUs train at under 1 %, in 4 % of memory"),
    "milabench/dinov2-giant-single.D0": (
        troubled("gpu-memory-full", "slow-start"),
        "idle for a minute, then fills the card and dies",
    ),
    "milabench/lightning-gpus.0": (healthy(), "four GPUs at 100 %, but for start-up and one change of epoch"),
    "milabench/llm-lora-ddp-gpus.0": (healthy(), "four GPUs at 100 % and 260 W throughout"),
    "milabench/resnet152-ddp-gpus.0": (troubled("slow-start"), "idle for 85 % of the log, then at 99 %"),
    "milabench/resnet50-noio.D0": (healthy(), "100 % and 300 W throughout"),
    "milabench/resnet50.D0": (healthy(NOTHING, "slow-start", "too-short"), "17 s of start-up, then 80 % for 33 s"),
    "milabench/torchatari.D0": (troubled("small-workload", "gpu-low"), "19 % in bursts, in 7 % of memory; no CPU data"),
    "milabench/vjepa-gpus.0": (
        troubled("gpu-memory-full", "gpu-imbalance", "gpu-busy-waiting", "gpu-unused"),
        "two GPUs fill up and stop; their peers spin at 100 % and idle power",
    ),
    "sonar/4079": (NO_ADVICE, "an idle service, with no GPU and no allocation"),
    "sonar/4093": (NO_ADVICE, "an idle service, with no GPU and no allocation"),
    "sonar/2381069": (NO_ADVICE, "an idle database, with no GPU and no allocation"),
    "sonar/779797": (NO_ADVICE, "top, with no GPU and no allocation"),
    "sonar/2727498": (NO_ADVICE, "an idle node process, with no GPU and no allocation"),
    "sonar/705577": (NO_ADVICE, "86 busy cores, with no GPU and no allocation"),
    "sonar/2447150": (troubled("gpu-unused"), "holds a GPU at 0 % for 20 hours"),
    "sonar/2288850": (ONE_CORE, "36 % behind 0.8 cores, in 2 GiB"),
    "sonar/1649588": (ONE_CORE, "37 % behind 1.3 cores, in 2 GiB"),
    "sonar/1921146": (ONE_CORE, "38 % behind 1.4 cores, in 2 GiB"),
    "sonar/2126454": (ONE_CORE, "56 % behind 1.3 cores, in 2 GiB"),
    "sonar/2628112": (ONE_CORE, "57 % behind 1.3 cores, in 2 GiB"),
    "sonar/1593746": (troubled("cpu-bound", "small-workload"), "51 % behind a level 27 cores, in 2.4 GiB"),
    "sonar/1940843": (troubled("small-workload", "cpu-bound"), "45 % behind 2 to 4 cores, in 2.2 GiB"),
    "sonar/2722782": (SMALL, "54 % behind a level 2 cores, in 2.4 GiB"),
    "sonar/2643165": (unclear("small-workload", "single-core-bound", *MIDDLING), "85 %, then 45 %; 1.8 cores, 2.4 GiB"),
    "sonar/2222470": (unclear(*MIDDLING), "between 22 and 78 %, behind 2.4 cores"),
    "sonar/3720571": (unclear(*MIDDLING), "between 40 and 92 %, behind 2 to 6 cores"),
    "sonar/134229": (unclear(*MIDDLING), "66 % behind 8 to 15 cores"),
    "sonar/585616": (unclear(*MIDDLING, "gpu-memory-full"), "70 % behind 9 cores, in 95 % of memory"),
    "sonar/2640656": (unclear(*MIDDLING, "gpu-memory-full"), "64 % behind a level 15 cores, in 93 % of memory"),
    "sonar/1592463": (healthy(NOTHING, "gpu-memory-full"), "mostly 75 to 89 %, in 92 % of memory"),
    "sonar/1939269": (healthy(NOTHING), "78 %, and often 90 %"),
    "sonar/2722769": (unclear("gpu-memory-full", "healthy", NOTHING), "79 %, in 98 % of memory"),
    "clustercockpit/emmy-1403244": (healthy(), "32 nodes, each at 18 of 20 cores for a day"),
    "clustercockpit/fritz-398764": (Label(Health.HEALTHY, ("too-short",)), "three samples"),
    "prmon/prmon": (NO_ADVICE, "serial stages and one on 8 cores, with no GPU and no allocation"),
    "nvidia-smi/point-flow-gpu_usage": (troubled("gpu-low"), "58 % in 43 % of memory; no CPU data"),
    "nvidia-smi/plato-gpu_log": (troubled("gpu-low", "slow-start"), "94 % of samples at 0, between a few brief runs"),
    "nvidia-smi/chimere-dmon-M2": (healthy(NOTHING), "inference at a level 80 %, after one PCIe burst"),
}
