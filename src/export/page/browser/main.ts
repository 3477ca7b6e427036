// Joins the controls to the panels. scripts/build-page makes bundle.js from here.

import { Address, numbers, parameters, type Setting } from "./address";
import type { Emphasis } from "./chart";
import { type Comparison, describeChange, OtherCapture } from "./comparison";
import { control, showFixedParts } from "./controls";
import { type Data, loadData, type Range, type Thread } from "./data";
import { Details } from "./details";
import { byId, Tabs } from "./dom";
import { eventLabel } from "./events";
import { Explain, type OwnLine, ownLines } from "./explain";
import { Flame } from "./flame";
import { Profile, View } from "./model";
import { patternError, search, searchedTexts } from "./patterns";
import { type Scope, Selection } from "./selection";
import { FunctionTable } from "./table";
import { amount, count, duration, percent, printable } from "./text";
import { Timeline } from "./timeline";

const ROWS = 40;
const PATTERNS = ["show", "hide", "focus"];
/** These mean the same in every measure. */
const SHARED = ["level", ...PATTERNS, "search"];
/** These choose the data, so the page loads anew when they change. */
const LOADED = ["measure", "side"] as const;
type Choices = Record<(typeof LOADED)[number], string>;
const FIRST: Choices = { measure: "0", side: "after" };

function describeTotal({ view, mode, total, calls, overhead, suspended }: Profile): string {
  const { data, functions } = view;
  let text = `${amount(data.unit, total[0])} of ${printable(data.titles[mode])}`;
  const collection = data.sites.func[data.collection];
  const add = (all: number, more: number, node: number) =>
    all + (functions.key[node] === collection ? 0 : more);
  if (data.traced) text += ` in ${count(calls.reduce(add, 0), "call")}`;
  if (suspended)
    text += `, of which ${duration(suspended)} is that of suspended tasks or greenlets`;
  if (overhead) text += `; tracing itself took about ${duration(overhead)} more, which is left out`;
  return `${text}; recorded for ${printable(data.session)}`;
}

class Page {
  private readonly emphasis: Emphasis = { matches: undefined, selected: 0 };
  private readonly tabs = new Tabs(["explain", "table"]);
  private readonly flame: Flame;
  private readonly timeline: Timeline;
  private readonly table: FunctionTable;
  private readonly explain: Explain;
  private readonly details: Details;
  private profile: Profile;
  private comparison: Comparison | undefined;
  private range: Range;
  /** The selected line of the selected function, or 0. */
  private site = 0;
  private limit = ROWS;

  constructor(
    private readonly data: Data,
    private readonly other: OtherCapture | undefined,
    private readonly loaded: Choices,
  ) {
    const select = (func: number, site = 0) => {
      this.select(func, site);
      this.flame.reveal(func);
    };
    this.flame = new Flame(data.unit, this.emphasis, (func) => this.select(func, 0));
    this.timeline = new Timeline(data, this.emphasis, {
      select,
      choose: (range) => {
        this.range = range;
        this.update(this.profile.view);
      },
      inspect: (thread, range, site) => this.inspect(thread, range, site),
    });
    this.table = new FunctionTable(byId("functions"), data, {
      select,
      showLongest: (func) => this.showLongest(func),
    });
    this.explain = new Explain(data, (site) => select(data.sites.func[site], site));
    this.details = new Details(data, select);
    this.range = data.whole;
    this.profile = this.update(this.makeView());
    if (other || (!byId("own-lines").querySelector("tr") && !data.findings.length))
      this.tabs.set("table");
    this.listen();
    const address = new Address(this.settings(), () => {
      this.match();
      this.update(this.makeView());
    });
    this.flame.reveal(this.emphasis.selected);
    for (const id of LOADED) {
      control(id).value = loaded[id];
      byId(id).addEventListener("change", () => {
        const kept = [...parameters()].filter(
          ([name]) =>
            SHARED.includes(name) || (id === "side" && ["mode", "list", "sort"].includes(name)),
        );
        address.leaveFor([
          ...LOADED.map((one) => [one, control(one).value || loaded[one]]),
          ...kept,
        ]);
      });
    }
  }

  private listen(): void {
    for (const id of ["level", ...PATTERNS]) {
      byId(id).addEventListener("change", () => {
        control(id).setCustomValidity(id === "level" ? "" : patternError(control(id).value));
        if (control(id).reportValidity()) this.update(this.makeView(), this.profile.selection);
      });
    }
    for (const id of ["mode", "thread"])
      byId(id).addEventListener("change", () => this.update(this.profile.view));
    byId("search").addEventListener("input", () => {
      this.match();
      this.tabs.set("table");
      this.showTable();
      this.draw();
    });
    byId("search").addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.goToMatch();
    });
    const showMore = () => {
      this.limit *= 4;
      this.showTable();
    };
    byId("more").addEventListener("click", showMore);
    byId("table").addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = byId("table");
      if (!byId("more").hidden && scrollTop + 1.5 * clientHeight > scrollHeight) showMore();
    });
    byId("theme").addEventListener("click", () => {
      document.documentElement.classList.toggle("dark");
      this.draw();
    });
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      control("search").focus();
    });
  }

  private settings(): Record<string, Setting> {
    const { data, emphasis } = this;
    const controls = [...SHARED, "mode", "thread", "order"].map((id): [string, Setting] => [
      id,
      {
        get: () => control(id).value,
        set: (text) => {
          control(id).value = text;
        },
      },
    ]);
    const choices = LOADED.map((id): [string, Setting] => [
      id,
      {
        initial: FIRST[id],
        get: () => this.loaded[id],
        set: () => {
          if (chosen()[id] !== this.loaded[id]) location.reload();
        },
      },
    ]);
    return {
      ...Object.fromEntries([...choices, ...controls]),
      time: {
        get: () => `${this.range.from}_${this.range.to}`,
        set: (text) => {
          const [from, to] = numbers(text);
          this.range = from < to ? { from, to } : data.whole;
        },
      },
      selected: {
        get: () => `${emphasis.selected}_${this.site}`,
        set: (text) => {
          const [func = 0, site = 0] = numbers(text);
          [emphasis.selected, this.site] = [func, data.sites.func[site] ? site : 0];
        },
      },
      list: this.tabs,
      details: this.details.preference,
      sort: this.table.sorting,
      zoom: this.flame.zooming,
      open: this.timeline.opened,
    };
  }

  private makeView(): View {
    const [show, hide, focus] = PATTERNS.map((id) =>
      patternError(control(id).value) ? "" : control(id).value,
    );
    return new View(this.data, {
      level: control("level").value || this.data.level,
      show,
      hide,
      focus,
    });
  }

  private chosenScope(): Scope {
    const { data } = this;
    const { value } = control("thread");
    const threads = data.threads.filter(
      (thread, index) => value === String(index) || value === `p${thread.process}`,
    );
    const suspendedIn = new Set([...data.suspendedIn].filter((process) => value === `p${process}`));
    return threads.length || suspendedIn.size ? { threads, suspendedIn } : data;
  }

  private makeSelection(): Selection {
    const { data } = this;
    return new Selection(data, control("mode").value || data.mode, this.range, this.chosenScope());
  }

  private update(view: View, selection = this.makeSelection()): Profile {
    const { emphasis } = this;
    const profile = new Profile(view, selection);
    this.profile = profile;
    this.comparison = this.other?.compare(profile);

    const lines = ownLines(profile);
    if (!profile.byFunction.has(emphasis.selected)) this.chooseFirst(lines);
    // The charts come first: they need the browser's layout, which new rows would make it redo.
    this.timeline.show(profile);
    this.flame.show(profile, this.comparison);
    byId("facts").textContent = describeTotal(profile);
    if (this.other) byId("change").textContent = this.describeComparison();
    this.explain.show(profile, lines);
    this.showTable();
    this.details.show(profile, emphasis.selected, this.site);
    return profile;
  }

  private describeComparison(): string {
    const { comparison, data, profile } = this;
    if (!comparison) return "Before and after are compared only for all time and all threads.";
    const change = comparison.change(profile.total[0], comparison.other.total[0]);
    const scaled = data.side?.normalizes ? " Before is scaled to the same total." : "";
    return `In all, ${describeChange(data.unit, change)}.${scaled}`;
  }

  private showLongest(func: number): void {
    const call = this.data.functions[func].longest;
    const thread = this.data.threads.find(({ id }) => id === call?.thread);
    if (call && thread) this.inspect(thread, { from: call.from, to: call.to }, 0, func);
  }

  /** The function of the busiest own line, or else the busiest function. */
  private chooseFirst(lines: OwnLine[]): void {
    this.site = lines[0]?.site ?? 0;
    const busiest = () =>
      [...this.profile.byFunction].sort((a, b) => b[1].self - a[1].self)[0]?.[0] ?? 0;
    this.emphasis.selected = this.site ? this.data.sites.func[this.site] : busiest();
  }

  /** Shows all that one thread did in a stretch of time, waits included. */
  private inspect(
    thread: Thread,
    range: Range,
    site: number,
    func = this.data.sites.func[site],
  ): void {
    control("thread").value = String(this.data.threads.indexOf(thread));
    control("mode").value = "wall";
    this.timeline.open(thread);
    if (range.from < range.to) this.range = range;
    [this.emphasis.selected, this.site] = [func, site];
    this.update(this.profile.view);
    this.flame.reveal(this.emphasis.selected);
  }

  private match(): void {
    const { data, emphasis } = this;
    const text = control("search").value;
    [emphasis.test, emphasis.matches] = [undefined, undefined];
    if (!text) return;
    const texts = data.functions.map(searchedTexts);
    const labels = data.threads.flatMap((thread) => thread.events.map(eventLabel));
    const test = search(text, [...texts.flat(), ...labels]);
    emphasis.test = test;
    emphasis.matches = texts.map((parts) => parts.some(test)).fill(false, 0, 1);
  }

  /** To the first function that matches, or else to the longest event that does. */
  private goToMatch(): void {
    const func = this.table.first;
    if (func) {
      this.select(func, 0);
      this.flame.reveal(func);
      return;
    }
    const [found] = this.data.threads
      .flatMap((thread) => thread.events.map((event) => ({ thread, event })))
      .filter(({ event }) => this.emphasis.test?.(eventLabel(event)))
      .sort((a, b) => b.event[2] - a.event[2]);
    if (!found) return;
    const [, start, length, , site] = found.event;
    this.inspect(found.thread, { from: start, to: start + length }, site);
  }

  private showTable(): void {
    const { profile } = this;
    const { matches, selected } = this.emphasis;
    const rows = this.table.show(profile, this.comparison, matches, this.limit);
    this.table.mark(selected);
    byId("more").hidden = rows <= this.limit;
    byId("more").textContent = `${count(rows - this.limit)} more`;
    const matched =
      matches && profile.group((node) => Number(matches[profile.view.functions.key[node]]));
    byId("matched").textContent = matched
      ? `${percent(matched.get(1)?.total ?? 0, profile.total[0])} matched`
      : "";
  }

  private select(func: number, site: number): void {
    [this.emphasis.selected, this.site] = [func, site];
    if (this.table.position(func) >= this.limit) {
      this.limit = this.table.position(func) + ROWS;
      this.showTable();
    }
    this.table.mark(func);
    this.table.reveal();
    this.details.show(this.profile, func, site);
    this.draw();
  }

  private draw(): void {
    this.timeline.draw();
    this.flame.draw();
  }
}

/** Each measure has data of its own, for each side of a comparison. The page loads one measure. */
const packed = ["data", "before"].map((name) => document.querySelectorAll(`script.${name}`));

function chosen(): Choices {
  const index = Number(parameters().get("measure"));
  const isBefore = packed[1].length && parameters().get("side") === "before";
  return { measure: String(packed[0][index] ? index : 0), side: isBefore ? "before" : "after" };
}

async function start(): Promise<void> {
  document.documentElement.classList.toggle(
    "dark",
    matchMedia("(prefers-color-scheme: dark)").matches,
  );
  const choices = chosen();
  const texts = packed.flatMap((list) => list[Number(choices.measure)]?.textContent ?? []);
  if (choices.side === "before") texts.reverse();
  const [data, other] = await Promise.all(texts.map(loadData));
  showFixedParts(data, other);
  new Page(data, other && new OtherCapture(data, other), choices);
  performance.mark("shown");
}

start().catch((error) => {
  byId("title").textContent = `This page is damaged, or needs a newer browser: ${error}`;
  throw error;
});
