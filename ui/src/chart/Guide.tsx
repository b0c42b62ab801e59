// How to read each chart. The words are the manual's: a `##` section for each chart, in parts that begin in bold.
import { useState } from "preact/hooks";
import manual from "../../../docs/reference/charts.md";
import { Prose } from "../widgets/Prose";

function partsOf(title: string) {
  const section = manual.split(/^## /m).find((each) => each.split(/\r?\n/)[0] === title) ?? "";
  return section
    .split(/^\*\*/m)
    .slice(1)
    .map((part) => {
      const [lead = "", body = ""] = part.split("**");
      const [text = "", ...points] = body.split(/^- /m).map((each) => each.replace(/\s+/g, " ").trim());
      return { lead: lead.replace(/\.$/, ""), text, points };
    });
}

function Guide({ title }: { title: string }) {
  return (
    <dl class="guide">
      {partsOf(title).map(({ lead, text, points }) => (
        <div key={lead}>
          <dt>{lead}</dt>
          <dd>
            <Prose text={text} />
            {points.length > 0 && (
              <ul>
                {points.map((point) => (
                  <li key={point}>
                    <Prose text={point} />
                  </li>
                ))}
              </ul>
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** The button goes beside a chart's title, and the text that it opens below the chart. */
export function useGuide(title: string) {
  const [open, setOpen] = useState(false);
  const label = `How to read ${title}`;
  return {
    button: (
      <button class="guide-button" aria-label={label} title={label} aria-expanded={open} onClick={() => setOpen(!open)}>
        <span>?</span>
      </button>
    ),
    text: open && <Guide title={title} />,
  };
}
