import type { ComponentChildren } from "preact";
import type { Reading } from "../api/types";
import { MISSING } from "../text/units";
import { Meter } from "./Meter";

export interface TileProps {
  title: string;
  value: string;
  /** What the value is: "mean", "peak". */
  kind?: string;
  /** Follows the detail. */
  tag?: ComponentChildren;
  detail: string;
  meter?: { fraction: Reading; colour: string };
}

export function Tile({ title, value, kind, tag, detail, meter }: TileProps) {
  const [figure, ...unit] = value.split(" ");
  return (
    <div class="card tile">
      <h3>
        {title} <span class="muted">{kind}</span>
      </h3>
      <p class="figure">
        {figure} <small>{value === MISSING ? "no reading" : unit.join(" ")}</small>
      </p>
      {meter && <Meter {...meter} />}
      <p class="detail">
        {detail} {tag}
      </p>
    </div>
  );
}
