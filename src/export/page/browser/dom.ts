// Elements. Text reaches the page only as text nodes, so names stay text.

import type { Setting } from "./address";
import type { Func } from "./data";
import { abbreviate, clip, printable } from "./text";

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** `colour` is the name of one in style.css. */
export function swatch(colour: string): HTMLElement {
  const made = element("span", "swatch");
  made.style.background = `var(--${colour})`;
  made.title = colour;
  return made;
}

/** For a table, where a long name would lose the end that tells it from its family. */
export function shortName({ label, short }: Func): string {
  if (short) return printable(short);
  return label.length > 60 ? abbreviate(label) : label;
}

export function functionLabel(func: Func, name = func.label): (Node | string)[] {
  return [swatch(func.kind), element("span", "", name), element("span", "dim", func.place)];
}

/**
 * Enter or a press of the mouse acts, and the arrow keys lead to its neighbours. A click would come
 * too late: leaving a changed pattern replaces the row.
 */
export function actsAsRow(row: HTMLElement, act: (event: Event) => void): void {
  row.tabIndex = -1;
  row.addEventListener("mousedown", (event) => {
    if (event.button === 0) act(event);
  });
  row.addEventListener("keydown", (event) => {
    if (event.key === "Enter") act(event);
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    event.preventDefault();
    (
      (event.key === "ArrowUp" ? row.previousSibling : row.nextSibling) as HTMLElement | null
    )?.focus();
  });
}

/** Shows one of several elements. Each has a button whose id is its own and "-tab". */
export class Tabs implements Setting {
  constructor(private readonly ids: string[]) {
    for (const id of ids) byId(`${id}-tab`).addEventListener("click", () => this.set(id));
  }

  get(): string {
    return this.ids.find((id) => !byId(id).hidden) ?? "";
  }

  set(shown: string): void {
    for (const id of this.ids.includes(shown) ? this.ids : []) {
      byId(id).hidden = id !== shown;
      byId(`${id}-tab`).ariaPressed = String(id === shown);
    }
  }
}

export function showTooltip(event: MouseEvent, lines: string[] | undefined): void {
  const tooltip = byId("tooltip");
  tooltip.hidden = !lines;
  if (!lines) return;
  tooltip.textContent = lines
    .filter((line) => line)
    .map((line) => clip(line, 2000))
    .join("\n");
  const fit = (at: number, size: number, room: number) =>
    Math.max(at + 14 + size > room ? at - size - 8 : at + 14, 0);
  tooltip.style.left = "0";
  tooltip.style.left = `${fit(event.clientX, tooltip.offsetWidth, innerWidth)}px`;
  tooltip.style.top = `${fit(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
}
