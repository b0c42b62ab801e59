// From stacks to the boxes of a flame graph: all the time, then each kind, then the calls within it.
import type { StackFrame } from "../api/types";
import { kindLook } from "./kinds";
import { fileName, isOwn, type TimedStack } from "./samples";

export interface Box {
  name: string;
  /** The name with the file's whole path. */
  fullName: string;
  role: "all" | "kind" | "own" | "library";
  /** The name of a CSS variable. */
  colour: string;
  seconds: number;
  parent?: Box;
  /** The widest first. */
  children: Box[];
}

function frameBox(frame: StackFrame): Pick<Box, "name" | "fullName" | "role"> {
  const at = (place: string) => (place ? `${frame.function} (${place})` : frame.function);
  if (!isOwn(frame)) return { role: "library", name: at(frame.library), fullName: at(frame.file || "C function") };
  return {
    role: "own",
    name: at(`${fileName(frame.file)}:${frame.line}`),
    fullName: at(`${frame.file}:${frame.line}`),
  };
}

/** Of each run of calls within one library, keeps the first and the last. */
export function withoutInnerCalls(stack: TimedStack): TimedStack {
  const isInner = ({ library }: StackFrame, i: number) =>
    library !== "" && stack.frames[i - 1]?.library === library && stack.frames[i + 1]?.library === library;
  return { ...stack, frames: stack.frames.filter((frame, i) => !isInner(frame, i)) };
}

export function treeOf(stacks: TimedStack[], name: string): Box {
  const root: Box = { name, fullName: name, role: "all", colour: "muted", seconds: 0, children: [] };
  const boxes = [root];
  for (const { kind, frames, seconds } of stacks) {
    const { label, colour } = kindLook(kind);
    let parent = root;
    root.seconds += seconds;
    for (const step of [{ role: "kind" as const, name: label, fullName: label }, ...frames.map(frameBox)]) {
      let box = parent.children.find(({ fullName }) => fullName === step.fullName);
      if (!box) {
        box = { ...step, colour, seconds: 0, parent, children: [] };
        boxes.push(box);
        parent.children.push(box);
      }
      box.seconds += seconds;
      parent = box;
    }
  }
  for (const box of boxes) box.children.sort((a, b) => b.seconds - a.seconds);
  return root;
}

/** The boxes from the root down to `box`. */
const pathTo = (box: Box): Box[] => (box.parent ? [...pathTo(box.parent), box] : [box]);

/** The box in `tree` for the same call as `box` of an older tree, or for its nearest caller that is still there. */
export function sameBoxIn(tree: Box, box: Box): Box {
  let found = tree;
  for (const step of pathTo(box).slice(1)) {
    const next = found.children.find(({ fullName }) => fullName === step.fullName);
    if (!next) break;
    found = next;
  }
  return found;
}

/** The children of `box` that are in sight while `zoom` fills the width. */
export function shownBelow(box: Box, zoom: Box): Box[] {
  for (let step = zoom; step.parent; step = step.parent) {
    if (step.parent === box) return [step];
  }
  return box.children;
}
