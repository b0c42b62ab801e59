import type { GpuTime } from "./waste";

export const PARTS = [
  { part: "used", label: "Used", field: "used_gpu_hours" },
  { part: "idle", label: "Idle", field: "idle_gpu_hours" },
  { part: "unmeasured", label: "Unmeasured", field: "unmeasured_gpu_hours" },
] as const;

/** `full` GPU-hours fill its width. The figures always stand beside it, so screen readers skip it. */
export function Bar({ time, full }: { time: Partial<GpuTime>; full: number }) {
  return (
    <span class="waste-bar" aria-hidden="true">
      {PARTS.map(({ part, field }) => {
        const hours = time[field] ?? 0;
        return hours > 0 && <span key={part} class={part} style={{ width: `${(100 * hours) / full}%` }} />;
      })}
    </span>
  );
}
