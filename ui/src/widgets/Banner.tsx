import { Icon, type IconName } from "./Icon";
import { Prose } from "./Prose";

/** A line across the page about all that follows it. `text` may have code between backticks. */
export function Banner({ text, warns = false, icon }: { text: string; warns?: boolean; icon?: IconName }) {
  return (
    <p class={warns ? "card banner warning" : "card banner"} role={warns ? "alert" : "note"}>
      <Icon name={icon ?? (warns ? "alert" : "info")} />
      <span>
        <Prose text={text} />
      </span>
    </p>
  );
}
