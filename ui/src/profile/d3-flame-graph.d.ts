// The package has no types. These are the parts that the pages use.
declare module "d3-flame-graph" {
  import type { Selection } from "d3-selection";

  export interface FlameNode<T> {
    data: T;
    find(test: (node: FlameNode<T>) => boolean): FlameNode<T> | undefined;
  }

  export interface Flame<T> {
    /** Draws the selection's datum, and replaces that with its `FlameNode`. */
    (selection: Selection<HTMLDivElement, T, null, undefined>): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    minFrameSize(pixels: number): this;
    inverted(on: boolean): this;
    resetHeightOnZoom(on: boolean): this;
    transitionDuration(milliseconds: number): this;
    setLabelHandler(label: (node: FlameNode<T>) => string): this;
    onClick(handler: (node: FlameNode<T>) => void): this;
    onHover(handler: (node: FlameNode<T>) => void): this;
    zoomTo(node: FlameNode<T>): void;
  }

  export default function flamegraph<T>(): Flame<T>;
}
