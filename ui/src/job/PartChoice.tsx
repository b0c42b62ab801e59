import { gpuKey, gpuLabel, jobGpuLabel } from "../api/jobs";
import type { Job } from "../api/types";
import { setParams } from "../app/address";
import { Choice, Menu, type ChoiceProps } from "../widgets/Choice";
import type { Selection } from "./selection";
import { MOST_LINES } from "./traces";

/** The first option stands for all. */
const Control = (props: ChoiceProps) =>
  props.options.length > MOST_LINES + 1 ? <Menu {...props} /> : <Choice {...props} />;

export const chooseNode = (node: string) => setParams({ node, gpu: undefined });

/** A node and a GPU, where the job has more than one. */
export function PartChoice({ job, selection: { node, gpu, offered } }: { job: Job; selection: Selection }) {
  const several = job.nodes.length > 1;
  const GpuControl = several ? Menu : Control;
  return (
    <>
      {several && (
        <Menu
          label="Node"
          options={[{ value: "", label: "All nodes" }, ...job.nodes.map((name) => ({ value: name, label: name }))]}
          value={node ?? ""}
          onChange={chooseNode}
        />
      )}
      {offered.length > 1 && (
        <GpuControl
          label="GPU"
          options={[
            { value: "", label: "All GPUs" },
            ...offered.map((each) => ({
              value: gpuKey(job, each),
              label: node === undefined ? jobGpuLabel(job, each) : gpuLabel(each),
            })),
          ]}
          value={gpu ? gpuKey(job, gpu) : ""}
          onChange={(key) => setParams({ node, gpu: key })}
        />
      )}
    </>
  );
}
