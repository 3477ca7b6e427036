// The timeline: an axis, a lane a thread, and the choice of a time range.

import { numbers, type Setting } from "./address";
import { Chart, type Emphasis } from "./chart";
import type { Data, Range, Thread } from "./data";
import { byId } from "./dom";
import { LABELS_WIDTH, Lane, Scale } from "./lane";
import type { Profile } from "./model";
import { describeHeading, describeLane, drawHeading, layOutRows, type Row } from "./rows";
import { duration, moment } from "./text";

const AXIS_HEIGHT = 22;
const LEAST_DRAG = 4;
const LEAST_RANGE = 10;

interface Actions {
  select(func: number): void;
  choose(range: Range): void;
  inspect(thread: Thread, range: Range, site: number): void;
}

/** What the axis spans for a measure other than time, where only memory is drawn. */
function rangeOfMemory(data: Data): Range {
  const ends = data.processes.map(({ memory }) => memory.at(-1)?.[0] ?? 0);
  return { from: 0, to: ends.reduce((a, b) => Math.max(a, b), 1) };
}

export class Timeline {
  private readonly chart = new Chart(
    byId("timeline"),
    () => this.draw(),
    (x, y) => this.describe(x, y),
  );
  private readonly lanes: Lane[];
  private profile: Profile | undefined;
  private rows: Row[] = [];
  private readonly order = byId<HTMLSelectElement>("order");
  private readonly whole: Range;
  private foldsIdle = true;
  private cursor = 0;
  private drag: { from: number; to: number; y: number } | undefined;

  /** The indexes of the open threads, and -1 if idle ones are unfolded. */
  readonly opened: Setting = {
    get: () =>
      [
        ...this.lanes.flatMap((lane, index) => (lane.isOpen ? [index] : [])),
        ...(this.foldsIdle ? [] : [-1]),
      ].join("_"),
    set: (text) => {
      const open = new Set(numbers(text));
      this.foldsIdle = !open.has(-1);
      for (const [index, lane] of this.lanes.entries()) lane.isOpen = open.has(index);
    },
  };

  constructor(
    private readonly data: Data,
    private readonly emphasis: Emphasis,
    private readonly actions: Actions,
  ) {
    this.whole = data.timed ? data.whole : rangeOfMemory(data);
    this.lanes = data.threads.map((thread) => new Lane(data, thread));
    if (this.lanes.length === 1) this.lanes[0].isOpen = true;

    const { frame } = this.chart;
    frame.addEventListener("mousedown", (event) => {
      const [x, y] = this.chart.point(event);
      if (event.button === 0 && x < this.chart.width) this.drag = { from: x, to: x, y };
    });
    addEventListener("mousemove", (event) => {
      if (!this.drag) return;
      this.drag.to = this.chart.point(event)[0];
      this.draw();
    });
    addEventListener("mouseup", () => {
      if (this.drag) this.act(() => this.release());
    });
    frame.addEventListener("dblclick", (event) => {
      const found = this.frameAt(...this.chart.point(event));
      if (found) this.move(found.range);
    });
    frame.addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
        event.preventDefault();
        if (!event.ctrlKey) this.pan(event.deltaX / this.scale.pixels);
        else this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.scale.time(this.chart.point(event)[0]));
      },
      { passive: false },
    );
    frame.addEventListener("keydown", (event) => this.press(event));
    byId("whole-time").addEventListener("click", () => actions.choose(data.whole));
    this.order.addEventListener("change", () => this.draw());
  }

  private get range(): Range {
    return this.data.timed && this.profile ? this.profile.range : this.whole;
  }

  private get scale(): Scale {
    return new Scale(this.range, this.chart.width);
  }

  show(profile: Profile): void {
    this.profile = profile;
    const { from, to } = profile.range;
    const isWhole = from === this.data.whole.from && to === this.data.whole.to;
    const step = (to - from) / 100;
    byId("range").textContent = isWhole
      ? ""
      : `${moment(from, step)} to ${moment(to, step)} (${duration(to - from)})`;
    byId("range").title = isWhole ? "" : `--time-range=${Math.max(from, 0)}ns~${to}ns`;
    byId<HTMLButtonElement>("whole-time").disabled = isWhole;
    this.draw();
  }

  open(thread: Thread): void {
    this.lanes[this.data.threads.indexOf(thread)].isOpen = true;
  }

  draw(): void {
    const { chart, profile } = this;
    if (!profile) return;
    this.rows = layOutRows(profile, this.lanes, this.order.value, this.foldsIdle, AXIS_HEIGHT);
    const bottom = this.rows.at(-1)?.bottom ?? AXIS_HEIGHT;
    this.cursor = Math.max(Math.min(this.cursor, this.rows.length - 1), 0);
    chart.begin(bottom + 4);
    const { scale } = this;
    for (const row of this.rows) {
      if (row.top >= chart.bottom || row.bottom <= chart.top) continue;
      if (row.lane) row.lane.draw(chart, scale, profile, this.emphasis, row.top);
      else drawHeading(chart, scale, row);
    }
    const current = this.rows[this.cursor];
    if (current && chart.hasKeyboard) chart.outline("accent", 3, current.top, LABELS_WIDTH - 6, 18);
    this.drawAxis(scale);
    if (this.drag) {
      const [from, to] = [this.drag.from, this.drag.to].map((x) => scale.x(scale.time(x)));
      chart.context.globalAlpha = 0.25;
      chart.fill("accent", from, chart.top, to - from, chart.bottom - chart.top);
    }
  }

  /** It stays at the top. The line above it is where the range lies in the whole recording. */
  private drawAxis(scale: Scale): void {
    const { chart, range } = this;
    chart.fill("panel", 0, chart.top, chart.width, AXIS_HEIGHT);
    const least = Math.max(130 * scale.nsPerPixel, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let time = Math.ceil(range.from / step) * step; time <= range.to; time += step) {
      const x = Math.round(scale.x(time));
      chart.fill("line", x, chart.top + 5, 1, AXIS_HEIGHT - 5);
      if (x + 60 < chart.width) chart.text("dim", moment(time, step), x + 4, chart.top + 13, 125);
    }
    const whole = new Scale(this.whole, chart.width);
    if (whole.nsPerPixel === scale.nsPerPixel) return;
    chart.fill("line", LABELS_WIDTH, chart.top, whole.pixels, 3);
    chart.fill(
      "accent",
      whole.x(range.from),
      chart.top,
      Math.max(whole.x(range.to) - whole.x(range.from), 3),
      3,
    );
  }

  private rowAt(y: number): Row | undefined {
    return y < this.chart.top + AXIS_HEIGHT ? undefined : this.rows.find((row) => y < row.bottom);
  }

  private frameAt(x: number, y: number): ReturnType<Lane["frameAt"]> {
    const row = this.rowAt(y);
    return x < LABELS_WIDTH
      ? undefined
      : this.profile && row?.lane?.frameAt(this.profile, this.scale.time(x), y - row.top);
  }

  private describe(x: number, y: number): string[] | undefined {
    const row = this.rowAt(y);
    if (!row || !this.profile || this.drag) return undefined;
    if (!row.lane) return describeHeading(row, this.scale.time(x));
    if (x < LABELS_WIDTH) return describeLane(this.data, this.profile, row.lane);
    return row.lane.describe(this.profile, this.scale, this.scale.time(x), y - row.top);
  }

  private release(): void {
    const { drag, scale } = this;
    if (!drag) return;
    this.drag = undefined;
    const [from, to] = [drag.from, drag.to].map((x) => scale.time(x)).sort((a, b) => a - b);
    const [row, frame] = [this.rowAt(drag.y), this.frameAt(drag.from, drag.y)];
    if (to - from >= LEAST_DRAG * scale.nsPerPixel) this.move({ from, to });
    else if (frame) this.actions.select(frame.func);
    else if (row && drag.from < LABELS_WIDTH) this.toggle(row);
    else if (row?.lane && this.profile) {
      const found = row.lane.happeningAt(this.profile, scale, from, drag.y - row.top);
      if (found) this.actions.inspect(row.lane.thread, found.range, found.site);
    }
  }

  private toggle(row: Row | undefined): void {
    if (row?.lane) row.lane.isOpen = !row.lane.isOpen;
    if (row?.idle) this.foldsIdle = false;
  }

  private pan(share: number): void {
    const { from, to } = this.range;
    this.move({ from: from + (to - from) * share, to: to + (to - from) * share });
  }

  /** To the nearest range that lies inside the recording. */
  private move(range: Range): void {
    if (!this.data.timed) return;
    const { whole } = this;
    const length = Math.min(
      Math.max(Math.round(range.to - range.from), LEAST_RANGE),
      whole.to - whole.from,
    );
    const from = Math.min(Math.max(Math.round(range.from), whole.from), whole.to - length);
    this.actions.choose({ from, to: from + length });
  }

  private zoom(factor: number, fixed: number): void {
    const { from, to } = this.range;
    this.move({ from: fixed + (from - fixed) * factor, to: fixed + (to - fixed) * factor });
  }

  private moveCursor(by: number): void {
    const row = this.rows[this.cursor + by];
    if (!row) return;
    this.cursor += by;
    this.chart.reveal(row.top - AXIS_HEIGHT, row.bottom);
  }

  private press(event: KeyboardEvent): void {
    const { from, to } = this.range;
    const actions: Record<string, (() => void) | undefined> = {
      "+": () => this.zoom(0.5, (from + to) / 2),
      "=": () => this.zoom(0.5, (from + to) / 2),
      "-": () => this.zoom(2, (from + to) / 2),
      ArrowLeft: () => this.pan(-0.25),
      ArrowRight: () => this.pan(0.25),
      ArrowUp: () => this.moveCursor(-1),
      ArrowDown: () => this.moveCursor(1),
      Escape: () => this.actions.choose(this.data.whole),
      Enter: () => this.toggle(this.rows[this.cursor]),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.act(action);
  }

  /** Draws afterwards, unless a new profile has been drawn by then. */
  private act(action: () => void): void {
    const { profile } = this;
    action();
    if (this.profile === profile) this.draw();
  }
}
