// The daemon's messages have code between backticks, and what a user typed between single quotes.

/** Quoted text is matched too, so that a backtick in a user's text never starts or ends a piece of code. */
const QUOTED_OR_CODE = /(?<=^|[\s(])'.*?'(?!\w)|`([^`]+)`/g;

/** The message in pieces: text at the even places, and code without its backticks at the odd ones. */
export function splitAtCode(message: string): string[] {
  const pieces: string[] = [];
  let done = 0;
  for (const { 0: whole, 1: code, index } of message.matchAll(QUOTED_OR_CODE)) {
    if (code === undefined) continue;
    pieces.push(message.slice(done, index), code);
    done = index + whole.length;
  }
  return [...pieces, message.slice(done)];
}

/** For a tooltip, which cannot show code as code. */
export const withoutBackticks = (message: string) => splitAtCode(message).join("");
