import { useEffect, useRef, useState } from "preact/hooks";
import { splitAtCode } from "../text/code";
import { Icon } from "./Icon";

const CONFIRM_MS = 2000;

function Snippet({ children }: { children: string }) {
  const code = useRef<HTMLElement>(null);
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return undefined;
    const timer = setTimeout(() => setCopied(false), CONFIRM_MS);
    return () => clearTimeout(timer);
  }, [copied]);

  function copy() {
    if (code.current) getSelection()?.selectAllChildren(code.current);
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- navigator.clipboard is absent over plain HTTP
    if (!document.execCommand("copy")) return; // It stays selected, for the user's own Ctrl+C.
    getSelection()?.removeAllRanges();
    setCopied(true);
  }

  return (
    <span class="snippet">
      <code ref={code}>{children}</code>
      <button aria-label={`Copy ${children}`} title="Copy" onClick={copy}>
        <Icon name={copied ? "check" : "copy"} />
      </button>
      <span class="unseen" role="status">
        {copied && "Copied"}
      </span>
    </span>
  );
}

/** A message with code between backticks; never a name that a user chose. With `pasteable`, each piece of code has a button that copies it. */
export function Prose({ text, pasteable = false }: { text: string; pasteable?: boolean }) {
  const Code = pasteable ? Snippet : "code";
  return <>{splitAtCode(text).map((piece, i) => (i % 2 === 0 ? piece : <Code key={i}>{piece}</Code>))}</>;
}
