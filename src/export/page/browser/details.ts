// The selected function: its source with time by line, and its callers and callees.

import type { Setting } from "./address";
import type { Data } from "./data";
import { byId, element, functionLabel, Tabs } from "./dom";
import type { Profile } from "./model";
import { Relatives } from "./relatives";
import { amountCell } from "./table";
import { printable } from "./text";

/** Past this many lines, only those near one that has time are shown. */
const MOST_LINES = 800;
const CONTEXT = [-3, -2, -1, 0, 1, 2, 3];

export class Details {
  private readonly tabs = new Tabs(["source", "relatives"]);
  private readonly trees: Relatives[];
  private shown: { profile: Profile; func: number; site: number } | undefined;
  /** The source that is in the panel. While it stays, so do its rows and how far it is scrolled. */
  private listing: { key: string; body: HTMLTableSectionElement } | undefined;
  private prefersSource = true;

  readonly preference: Setting = {
    get: () => (this.prefersSource ? "source" : "relatives"),
    set: (text) => {
      this.prefersSource = text === "source";
    },
  };

  constructor(
    private readonly data: Data,
    select: (func: number, site: number) => void,
  ) {
    // The row that had the keyboard is replaced, so what takes its place gets it.
    const follow = (func: number, site: number) => {
      this.prefersSource = site > 0;
      select(func, site);
      const row = byId("relatives").querySelector<HTMLElement>("tbody tr");
      (byId("relatives").hidden ? byId("source") : (row ?? byId("relatives-tab"))).focus();
    };
    this.trees = ["callers", "callees"].map(
      (id) => new Relatives(byId(id), id === "callers", data.traced, follow),
    );
    for (const tab of ["source", "relatives"]) {
      byId(`${tab}-tab`).addEventListener("click", () => {
        this.preference.set(tab);
        this.render(this.prefersSource);
      });
    }
  }

  /** `site` is the line to go to, or 0 for the function's busiest. */
  show(profile: Profile, func: number, site: number): void {
    this.shown = { profile, func, site };
    this.render(this.prefersSource && !!this.sourceOf(func));
  }

  private sourceOf(func: number) {
    return this.data.sources?.find(
      ({ path, changed }) => !changed && path === this.data.functions[func].file,
    );
  }

  private render(withSource: boolean): void {
    if (!this.shown) return;
    const { profile, func, site } = this.shown;
    byId("selected").replaceChildren(...(func ? functionLabel(this.data.functions[func]) : []));
    this.tabs.set(withSource ? "source" : "relatives");
    if (withSource) {
      this.renderSource(profile, func, site);
      return;
    }
    this.listing = undefined;
    for (const tree of this.trees) tree.show(profile, func);
  }

  private whyNoText(file: string): string {
    if (!file) return "No source file is known for this function.";
    if (!this.data.withSource) return "This page was made without source text.";
    if (this.data.sources?.some(({ path, changed }) => changed && path === file))
      return `${printable(file)} has changed since it was run, so its text is not in this page.`;
    return `The text of ${printable(file)} is not in this page.`;
  }

  /** Without the text, the lines that have time are still listed. */
  private renderSource(profile: Profile, func: number, site: number): void {
    const { file } = this.data.functions[func];
    const source = this.sourceOf(func);
    const { lines, hottest } = profile.lines(file, func);
    const text = source?.text.split(/\r?\n/) ?? [];
    // Code that was left out is a run of empty lines, which shows as one.
    const isLong = text.filter((code) => code).length > MOST_LINES;
    const isShown = (line: number) =>
      isLong
        ? CONTEXT.some((by) => lines.has(line + by))
        : lines.has(line) || text[line - 1] || text[line - 2];
    const numbers = source
      ? text.map((_, index) => index + 1).filter(isShown)
      : [...lines.keys()].sort((a, b) => a - b);

    const key = `${func} ${site} ${numbers}`;
    const isNew = this.listing?.key !== key;
    if (!this.listing || isNew)
      this.listing = { key, body: this.list(file, !!source, numbers, text) };
    const { body } = this.listing;
    numbers.forEach((line, index) => {
      const row = body.rows[index];
      const figures = lines.get(line);
      [figures?.self ?? 0, figures?.total ?? 0].forEach((value, column) => {
        if (value || row.cells[column].firstChild)
          row.cells[column].replaceWith(amountCell(this.data.unit, value, profile.total[0]));
      });
      row.ariaCurrent = line === (this.data.sites.line[site] || hottest) ? "true" : null;
    });
    if (!isNew) return;
    const panel = byId("source");
    const current = body.querySelector<HTMLElement>("[aria-current]");
    panel.scrollTop = source && current ? current.offsetTop - panel.clientHeight / 2 : 0;
  }

  /** Fills the panel with lines that have no figures yet. */
  private list(
    file: string,
    hasText: boolean,
    numbers: number[],
    text: string[],
  ): HTMLTableSectionElement {
    const body = element("tbody", "");
    for (const line of numbers) {
      const code = (text[line - 1] ?? "").split("\t").map(printable).join("\t");
      const cells = [element("td", "dim", String(line)), element("td", "code", code)];
      body.append(element("tr", "", element("td", ""), element("td", ""), ...cells));
    }
    const note = this.data.traced
      ? "A trace has time by function, shown at its first line"
      : "Self includes callees that have no lines";
    const headings = element(
      "tr",
      "",
      ...["Self", "Total", "Line", note].map((title) => element("th", "", title)),
    );
    const panel = byId("source");
    panel.replaceChildren();
    if (!hasText) panel.append(element("p", "dim", this.whyNoText(file)));
    if (numbers.length) panel.append(element("table", "", element("thead", "", headings), body));
    return body;
  }
}
