// A sortable table of functions.

import type { Setting } from "./address";
import {
  type Change,
  type Comparison,
  changeColour,
  changeText,
  describeChange,
} from "./comparison";
import type { Data } from "./data";
import { actsAsRow, element, functionLabel, shortName } from "./dom";
import type { Figures, Profile } from "./model";
import { amount, count, duration, percent } from "./text";

const TITLES = {
  self: "Self",
  selfChange: "Change",
  total: "Total",
  totalChange: "Change",
  calls: "Calls",
  longest: "Longest",
  name: "Function",
};
type Column = keyof typeof TITLES;

interface Row extends Figures {
  func: number;
  longest: number;
  selfChange?: Change;
  totalChange?: Change;
}

interface Actions {
  select(func: number): void;
  showLongest(func: number): void;
}

/** The largest first, and real changes before those within noise. */
function compareBy(column: Exclude<Column, "name">, a: Row, b: Row): number {
  const [left, right] = [a[column] ?? 0, b[column] ?? 0];
  if (typeof left === "number" || typeof right === "number") return Number(right) - Number(left);
  return Number(left.isNoise) - Number(right.isNoise) || Math.abs(right.size) - Math.abs(left.size);
}

function changeCell(unit: string, change: Change): HTMLElement {
  const cell = element("td", `change ${changeColour(change)}`, changeText(unit, change));
  cell.title = `${change.size} ${unit === "nanoseconds" ? "ns" : unit}: ${describeChange(unit, change)}`;
  return cell;
}

export function amountCell(unit: string, value: number, all: number): HTMLElement {
  const cell = element("td", "share");
  if (value) cell.append(amount(unit, value), element("span", "dim", percent(value, all)));
  cell.style.setProperty("--share", percent(value, all));
  cell.title = `${value} ${unit === "nanoseconds" ? "ns" : unit}`;
  return cell;
}

export class FunctionTable {
  private readonly body = element("tbody", "");
  private readonly headings = new Map<Column, HTMLElement>();
  private rows: Row[] = [];
  private all = 0;
  private limit = 0;
  private selected = 0;
  private order: Column;
  private reversed = false;

  readonly sorting: Setting = {
    get: () => (this.reversed ? "-" : "") + this.order,
    set: (text) => {
      this.reversed = text.startsWith("-");
      this.order =
        [...this.headings.keys()].find((column) => text.replace("-", "") === column) ?? "self";
    },
  };

  constructor(
    table: HTMLElement,
    private readonly data: Data,
    private readonly actions: Actions,
  ) {
    this.order = data.side ? "selfChange" : "self";
    for (const [column, text] of Object.entries(TITLES) as [Column, string][]) {
      if ((column === "calls" || column === "longest") && !data.traced) continue;
      const button = element("button", "", text);
      button.addEventListener("click", () => {
        this.reversed = column === this.order && !this.reversed;
        this.order = column;
        this.render();
      });
      this.headings.set(column, element("th", column === "name" ? "name" : "", button));
    }
    table.append(element("thead", "", element("tr", "", ...this.headings.values())), this.body);
  }

  /** Returns how many rows there would be without the limit. */
  show(
    profile: Profile,
    comparison: Comparison | undefined,
    matches: boolean[] | undefined,
    limit: number,
  ): number {
    const nothing = { self: 0, total: 0, calls: 0 };
    const functions = new Set([
      ...profile.byFunction.keys(),
      ...(comparison?.byFunction.keys() ?? []),
    ]);
    this.rows = [...functions]
      .filter((func) => matches?.[func] ?? true)
      .map((func) => {
        const figures = profile.byFunction.get(func) ?? nothing;
        const other = comparison?.byFunction.get(func) ?? nothing;
        return {
          func,
          self: figures.self,
          total: figures.total,
          calls: figures.calls,
          longest: figures.calls && (this.data.functions[func].longest?.time ?? 0),
          selfChange: comparison?.change(figures.self, other.self),
          totalChange: comparison?.change(figures.total, other.total),
        };
      });
    for (const [column, heading] of this.headings)
      heading.hidden = column.endsWith("Change") && !comparison;
    [this.all, this.limit] = [profile.total[0], limit];
    this.render();
    return this.rows.length;
  }

  /** One row takes the Tab key; the arrow keys lead to the others. */
  mark(selected: number): void {
    this.selected = selected;
    const rows = Array.from(this.body.rows);
    const current = rows[this.position(selected)];
    for (const row of rows) {
      row.tabIndex = row === (current ?? rows[0]) ? 0 : -1;
      row.ariaCurrent = row === current ? "true" : null;
    }
  }

  /** Among all rows, or -1. */
  position(func: number): number {
    return this.rows.findIndex((row) => row.func === func);
  }

  /** The function in the top row, or 0. */
  get first(): number {
    return this.rows[0]?.func ?? 0;
  }

  reveal(): void {
    const row = this.body.querySelector<HTMLElement>("[aria-current]");
    const panel = this.body.closest(".scroll");
    if (!row || !panel) return;
    const least = row.offsetTop + row.offsetHeight - panel.clientHeight;
    panel.scrollTop = Math.min(
      Math.max(panel.scrollTop, least),
      row.offsetTop - this.body.offsetTop,
    );
  }

  private render(): void {
    const { order, data } = this;
    const sign = this.reversed ? -1 : 1;
    const byName = (a: Row, b: Row) => {
      const [first, second] = [data.functions[a.func].name, data.functions[b.func].name];
      return Number(first > second) - Number(first < second);
    };
    const byFigure = (a: Row, b: Row) =>
      order === "name" ? 0 : compareBy(order, a, b) || b.total - a.total;
    this.rows.sort((a, b) => sign * (byFigure(a, b) || byName(a, b)));
    for (const [column, heading] of this.headings) {
      const direction = (order === "name") === this.reversed ? "descending" : "ascending";
      heading.ariaSort = column === order ? direction : null;
    }
    this.body.replaceChildren(...this.rows.slice(0, this.limit).map((row) => this.row(row)));
    this.mark(this.selected);
  }

  private row({ func, self, selfChange, total, totalChange, calls, longest }: Row): HTMLElement {
    const { unit, traced, functions } = this.data;
    const row = element("tr", "", amountCell(unit, self, this.all));
    if (selfChange) row.append(changeCell(unit, selfChange));
    row.append(amountCell(unit, total, this.all));
    if (totalChange) row.append(changeCell(unit, totalChange));
    const link = element("td", "link", calls && functions[func].longest ? duration(longest) : "");
    link.title = `${longest} ns: go to the longest call of the whole recording`;
    if (traced) row.append(element("td", "", count(calls)), link);
    row.append(
      element("td", "name", ...functionLabel(functions[func], shortName(functions[func]))),
    );
    row.title = functions[func].label;
    actsAsRow(row, (event) => {
      const wantsLongest = event.target === link || (event as KeyboardEvent).shiftKey;
      if (wantsLongest && link.textContent) this.actions.showLongest(func);
      else this.actions.select(func);
    });
    return row;
  }
}
