// An element's size in pixels; 0 until it has been laid out.
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

function useSide(element: RefObject<HTMLElement | null>, side: "width" | "height"): number {
  const [pixels, setPixels] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setPixels(Math.floor(entry?.contentRect[side] ?? 0)));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, [element, side]);
  return pixels;
}

export const useWidth = (element: RefObject<HTMLElement | null>) => useSide(element, "width");

export const useHeight = (element: RefObject<HTMLElement | null>) => useSide(element, "height");
