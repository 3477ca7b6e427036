// The flame graph, root at the top.

import { numbers, type Setting } from "./address";
import { type Box, calleeBox, invertedRoot, translatePath } from "./boxes";
import { Chart, type Emphasis, ROW } from "./chart";
import { type Change, type Comparison, changeColour, describeChange } from "./comparison";
import type { Func } from "./data";
import { byId } from "./dom";
import type { Profile } from "./model";
import { amount, count, percent } from "./text";

const ROOT: Func = {
  name: "all",
  label: "all",
  kind: "root",
  origin: "",
  file: "",
  place: "",
  line: 0,
};
const NARROWEST = 1 / 3000;
const MARGIN = 6;

/** `x` and `width` are shares of the whole width. */
interface Placed {
  box: Box;
  /** The same path in the other capture of a comparison. */
  other: Box | undefined;
  parent: Placed | undefined;
  depth: number;
  x: number;
  width: number;
}

export class Flame {
  private readonly chart = new Chart(
    byId("flame"),
    () => this.draw(),
    (x, y) => this.describe(this.at(x, y)),
  );
  private readonly inverted = byId<HTMLInputElement>("inverted");
  private readonly reset = byId<HTMLButtonElement>("reset-zoom");
  private profile: Profile | undefined;
  private comparison: Comparison | undefined;
  private root: Box | undefined;
  private otherRoot: Box | undefined;
  /** The functions from the root to the box that fills the width. */
  private zoomPath: number[] = [];
  private rows: Placed[][] = [];
  private cursor: Placed | undefined;

  /** The first number is 1 if the graph is inverted. */
  readonly zooming: Setting = {
    get: () => [Number(this.inverted.checked), ...this.zoomPath].join("_"),
    set: (text) => {
      const [inverted, ...path] = numbers(text);
      [this.inverted.checked, this.zoomPath, this.profile] = [inverted === 1, path, undefined];
    },
  };

  constructor(
    private readonly unit: string,
    private readonly emphasis: Emphasis,
    private readonly select: (func: number) => void,
  ) {
    this.chart.frame.addEventListener("click", (event) =>
      this.zoom(this.at(...this.chart.point(event))),
    );
    this.chart.frame.addEventListener("keydown", (event) => this.press(event));
    this.reset.addEventListener("click", () => this.zoom(this.rows[0]?.[0]));
    this.inverted.addEventListener("change", () => {
      this.zoomPath = [];
      if (this.profile) this.show(this.profile, this.comparison);
    });
  }

  show(profile: Profile, comparison: Comparison | undefined): void {
    const hasOtherFrames = this.profile && this.profile.view !== profile.view;
    this.profile = profile;
    this.comparison = comparison;
    const rootOf = this.inverted.checked ? invertedRoot : calleeBox;
    this.root = rootOf(profile);
    this.otherRoot = comparison && rootOf(comparison.other);
    [byId("kinds").hidden, byId("changes").hidden] = [!!comparison, !comparison];
    if (hasOtherFrames) this.zoomPath = translatePath(profile, this.root, this.zoomPath);
    this.layOut(this.root);
    this.draw();
  }

  /** Scrolls to the function's widest box. */
  reveal(func: number): void {
    const [widest] = this.rows
      .flat()
      .filter(({ box }) => box.func === func)
      .sort((a, b) => b.width - a.width);
    if (widest) this.chart.reveal(widest.depth * ROW, (widest.depth + 4) * ROW + 2 * MARGIN);
  }

  /** Keeps as much of the zoom as the tree still has. */
  private layOut(root: Box): void {
    let focus: Placed = {
      box: root,
      other: this.otherRoot,
      parent: undefined,
      depth: 0,
      x: 0,
      width: 1,
    };
    this.rows = [[focus]];
    for (const func of this.zoomPath) {
      const box = focus.box.children().find((child) => child.func === func);
      if (!box) break;
      focus = {
        box,
        other: this.counterparts(focus)?.get(func),
        parent: focus,
        depth: focus.depth + 1,
        x: 0,
        width: 1,
      };
      this.rows.push([focus]);
    }
    this.zoomPath.length = focus.depth;
    this.reset.disabled = !focus.depth;
    this.moveCursor(focus);

    for (let row = [focus]; ; this.rows.push(row)) {
      const next: Placed[] = [];
      for (const parent of row) {
        let x = parent.x;
        const others = this.counterparts(parent);
        for (const box of parent.box.children()) {
          const width = box.total / focus.box.total;
          if (width >= NARROWEST)
            next.push({
              box,
              other: others?.get(box.func),
              parent,
              depth: parent.depth + 1,
              x,
              width,
            });
          x += width;
        }
      }
      if (!next.length) return;
      row = next;
    }
  }

  /** Of its children, by function. */
  private counterparts({ other }: Placed): Map<number, Box> | undefined {
    const shown = this.comparison?.shownFunction ?? [];
    return other && new Map(other.children().map((box) => [shown[box.func], box]));
  }

  private changeOf({ box, other }: Placed): Change | undefined {
    return this.comparison?.change(box.total, other?.total ?? 0);
  }

  private funcOf(box: Box): Func {
    return box.func && this.profile ? this.profile.view.data.functions[box.func] : ROOT;
  }

  draw(): void {
    const { chart } = this;
    chart.begin(this.rows.length * ROW + 2 * MARGIN);
    if (!this.root?.total) {
      chart.text(
        "dim",
        "Nothing to show: try another mode, thread or time",
        MARGIN,
        MARGIN + ROW / 2,
        chart.width,
      );
      return;
    }
    const pixels = chart.width - 2 * MARGIN;
    const first = Math.max(Math.floor((chart.top - MARGIN) / ROW), 0);
    for (const row of this.rows.slice(first, Math.ceil(chart.bottom / ROW))) {
      for (const placed of row) {
        const [x, y, width] = [
          MARGIN + placed.x * pixels,
          MARGIN + placed.depth * ROW,
          placed.width * pixels,
        ];
        const change = this.changeOf(placed);
        const tint = change && changeColour(change);
        chart.box(this.funcOf(placed.box), placed.box.func, this.emphasis, x, y, width, { tint });
        if (placed === this.cursor && chart.hasKeyboard)
          chart.outline("accent", x - 2, y - 2, width + 3, ROW + 3);
      }
    }
  }

  private at(x: number, y: number): Placed | undefined {
    const share = (x - MARGIN) / (this.chart.width - 2 * MARGIN);
    return this.rows[Math.floor((y - MARGIN) / ROW)]?.find(
      (placed) => share >= placed.x && share < placed.x + placed.width,
    );
  }

  private describe(placed: Placed | undefined): string[] | undefined {
    if (!placed || !this.root) return undefined;
    const { box } = placed;
    const func = this.funcOf(box);
    const figures = [`${amount(this.unit, box.total)} (${percent(box.total, this.root.total)})`];
    if (box.self) figures.push(`self ${amount(this.unit, box.self)}`);
    if (box.calls) figures.push(count(box.calls, "call"));
    const change = this.changeOf(placed);
    return [
      func.label,
      figures.join(", "),
      change ? describeChange(this.unit, change) : "",
      box.func ? `${func.kind}  ${func.place}` : "",
    ];
  }

  private moveCursor(placed: Placed): void {
    this.cursor = placed;
    byId("cursor").textContent = this.describe(placed)?.slice(0, 2).join(": ") ?? "";
  }

  private zoom(placed: Placed | undefined): void {
    if (!placed || !this.root) return;
    this.zoomPath = [];
    for (let step = placed; step.parent; step = step.parent) this.zoomPath.push(step.box.func);
    this.zoomPath.reverse();
    this.layOut(this.root);
    if (placed.box.func) this.select(placed.box.func);
    this.draw();
  }

  private neighbour(from: Placed, key: string): Placed | undefined {
    const row = this.rows[from.depth];
    if (key === "ArrowUp") return from.parent;
    if (key === "ArrowLeft") return row[row.indexOf(from) - 1];
    if (key === "ArrowRight") return row[row.indexOf(from) + 1];
    const children = (this.rows[from.depth + 1] ?? []).filter((placed) => placed.parent === from);
    return children.sort((a, b) => b.width - a.width)[0];
  }

  private press(event: KeyboardEvent): void {
    if (event.key === "Enter") this.zoom(this.cursor);
    if (event.key === "Escape") this.zoom(this.rows[0]?.[0]);
    if (!event.key.startsWith("Arrow") || !this.cursor) return;
    event.preventDefault();
    const next = this.neighbour(this.cursor, event.key) ?? this.cursor;
    this.moveCursor(next);
    this.chart.reveal(next.depth * ROW, (next.depth + 1) * ROW + 2 * MARGIN);
    this.draw();
  }
}
