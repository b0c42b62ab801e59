import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { Icon, IconButton } from "../widgets/Icon";
import { isWastePage, jobIdInPath, setParams } from "./address";
import { overviewLink, useCarried, wasteLink } from "./links";
import { systemTheme, useTheme } from "./theme";

/** What surrounds every page. A saved page has no server to link to. */
export function Frame({ saved, children }: { saved: boolean; children: ComponentChildren }) {
  const theme = useTheme();
  useCarried();
  const other = theme === "dark" ? "light" : "dark";
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);

  return (
    <>
      <header class="top">
        <span class="brand">
          <Icon name="logo" />
          gpuyard
        </span>
        {saved && <span class="muted">Saved report</span>}
        {!saved && (isWastePage || jobIdInPath !== undefined) && (
          <a class="back" href={overviewLink()}>
            <Icon name="left" />
            All jobs
          </a>
        )}
        {!saved && !isWastePage && <a href={wasteLink()}>Waste</a>}
        <IconButton
          icon={other}
          label={`Switch to the ${other} theme`}
          onClick={() => setParams({ theme: other === systemTheme() ? undefined : other })}
        />
      </header>
      <main>{children}</main>
    </>
  );
}
