// The real daemon with simulated GPUs, in a folder of its own.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const BIN = resolve(process.env.GPUYARD_BIN_DIR ?? fileURLToPath(new URL("../../../build/bin", import.meta.url)));
const GPUYARD = join(BIN, "gpuyard");
const PATIENCE_MS = 20_000;

/** The first truthy result of `probe`. */
export async function eventually(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const result = await probe();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}

async function stop(child) {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill("SIGCONT");
  child.kill("SIGTERM");
  await once(child, "exit");
}

function announcedUrl(daemon) {
  return new Promise((resolveUrl, reject) => {
    const log = [];
    createInterface(daemon.stderr).on("line", (line) => {
      log.push(line);
      const url = /pages at (\S+)/.exec(line)?.[1];
      if (url) resolveUrl(url);
    });
    daemon.on("error", reject);
    daemon.on("close", () => reject(new Error(`the daemon ended early:\n${log.join("\n")}`)));
  });
}

export async function startDaemon(gpus) {
  const folder = await mkdtemp(join(tmpdir(), "gpuyard-ui-"));
  const socket = join(folder, "s");
  const options = { cwd: folder, env: { ...process.env, GPUYARD_SOCKET: socket, XDG_STATE_HOME: folder } };
  const places = ["--socket", socket, "--state-dir", join(folder, "state"), "--listen", "127.0.0.1:0"];
  const daemon = spawn(GPUYARD, ["daemon", ...places, "--interval", "200ms", "--simulate", gpus], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const url = await announcedUrl(daemon);
  const api = async (path) => (await fetch(`${url}api/v1/${path}`)).json();
  const command = (...args) => promisify(execFile)(GPUYARD, args, options);
  const runs = [];
  const submitted = [];

  /** Starts a job. `moreRows(n)` waits for n more rows, `ended()` for its own end, and `stop()` ends it. */
  async function start(name, gpuCount, program, flags = []) {
    const known = new Set((await api("jobs")).jobs.map(({ id }) => id));
    const args = ["run", "--gpus", String(gpuCount), "--name", name, ...flags, "--", ...program];
    const run = spawn(GPUYARD, args, { ...options, stdio: "ignore" });
    runs.push(run);
    const { id } = await eventually(`job ${name}`, async () => (await api("jobs")).jobs.find((j) => !known.has(j.id)));
    const rowCount = async () => (await api(`jobs/${id}/series`)).nodes[0]?.time.length ?? 0;
    const ended = () =>
      eventually(`the end of ${id}`, async () => {
        const job = await api(`jobs/${id}`);
        return job.end && job;
      });
    return {
      id,
      ended,
      async moreRows(count) {
        const target = (await rowCount()) + count;
        await eventually(`rows of ${id}`, async () => (await rowCount()) >= target);
      },
      stop: () => stop(run).then(ended),
    };
  }

  async function cancelSubmitted() {
    const isOver = async (id) => (await api(`jobs/${id}`)).end !== null;
    // Newest first, so that no job takes the GPUs of one that has just ended.
    for (const id of submitted.splice(0).reverse()) {
      if (!(await isOver(id))) await command("cancel", "--kill", id);
      await eventually(`the end of ${id}`, () => isOver(id));
    }
  }

  return {
    url,
    folder,
    api,
    start,
    program: GPUYARD,
    /** A workload on a GPU, behind gpuyard's back. */
    startUnbooked(gpu, [program, ...args]) {
      const env = { GPUYARD_SIMULATION: join(folder, "state/simulation"), CUDA_VISIBLE_DEVICES: String(gpu) };
      const run = spawn(program, args, { env, stdio: "ignore" });
      runs.push(run);
      return { stop: () => stop(run) };
    },
    command,
    /** Submits a job or an array, and gives its id. */
    async submit(name, flags, program) {
      const { stdout } = await command("submit", "--name", name, ...flags.split(" "), "--", ...program);
      submitted.push(stdout.trim());
      return stdout.trim();
    },
    /** Ends the submitted jobs, which would outlive the daemon. */
    cancelSubmitted,
    /** Nothing is sampled meanwhile. */
    async freeze(milliseconds) {
      daemon.kill("SIGSTOP");
      await sleep(milliseconds);
      daemon.kill("SIGCONT");
    },
    async stop() {
      await cancelSubmitted();
      await Promise.all(runs.map(stop));
      await stop(daemon);
      await rm(folder, { recursive: true, force: true });
    },
  };
}

export const workload = (flags) => [join(BIN, "gpuyard-workload"), ...flags.split(" ")];

/** A command that keeps its GPUs at `load` percent with 4 GiB in use, until it is stopped. */
export function training(load) {
  return workload(`--gpu-load ${load} --gpu-memory 4GiB --seconds 300`);
}
