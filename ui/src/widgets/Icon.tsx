// Strokes on a 16 by 16 grid.
const PATHS = {
  logo: "M3 13V8M8 13V3M13 13V6",
  light: "M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M8 1v1M8 14v1M1 8h1M14 8h1M3 3l.8.8M12.2 12.2l.8.8M3 13l.8-.8M12.2 3.8l.8-.8",
  dark: "M13.5 9.5a6 6 0 1 1-7-7 5 5 0 0 0 7 7Z",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  plus: "M3 8h10M8 3v10",
  minus: "M3 8h10",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  copy: "M5.5 5.5h8v8h-8ZM10.5 3V2.5h-8v8H3",
  compare: "M2 5h11M10.5 2.5 13 5l-2.5 2.5M14 11H3M5.5 8.5 3 11l2.5 2.5",
  stretch: "M2.5 3v10M13.5 3v10M5 10l2-4 2 4 2-3",
  check: "M3 8.5 6.5 12 13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  play: "M5 3.5v9L12.5 8Z",
  alert: "M8 2 1.5 13.5h13ZM8 6.5v3M8 11.5v.01",
  info: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 7.5V11M8 5.2v.01",
  blocked: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M4 12l8-8",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 4.8V8l2.2 1.4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3l3.2 3.2",
  lock: "M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  split: "M2.5 3.5h11v9h-11ZM8 3.5v9M8 8h5.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  /** Not `disabled`, which would throw the keyboard's focus away on the last step. */
  spent?: boolean;
  onClick: () => void;
}

export function IconButton({ icon, label, spent = false, onClick }: IconButtonProps) {
  return (
    <button
      class="button square"
      aria-label={label}
      title={label}
      aria-disabled={spent}
      onClick={spent ? undefined : onClick}
    >
      <Icon name={icon} />
    </button>
  );
}
