// One thread of the timeline: a strip of its states, a strip for each kind of event and, when it is
// open, its stacks in time order.

import type { Chart, Emphasis } from "./chart";
import {
  type Data,
  FUSED,
  leftOutBy,
  type Range,
  STATE_MASK,
  segmentAt,
  sitePlace,
  type Thread,
  type ThreadEvent,
  threadLabel,
  WAIT_SHIFT,
} from "./data";
import {
  describeEvent,
  eventColour,
  eventLabel,
  hasBar,
  makeStrips,
  offCpuState,
  type Strip,
} from "./events";
import { describeGilHolder, describeLockHolder } from "./holders";
import type { Profile, View } from "./model";
import { clipMiddle, count, duration, printable } from "./text";

export const LABELS_WIDTH = 230;
const NAME_ROOM = 21;
export const STATES = [
  { name: "running", colour: "running" },
  { name: "blocked", colour: "blocked" },
  { name: "waiting for the GIL", colour: "gil" },
  { name: "waiting for a CPU", colour: "ready" },
];
const GIL_WAIT = 2;
const STATES_HEIGHT = 18;
const EVENTS_HEIGHT = 15;
const STACK_ROW = 16;

export interface Frame {
  func: number;
  range: Range;
  /** That begin in it. */
  calls: number;
  /** The tracer's part of its time. */
  overhead: number;
  isFused: boolean;
}

/** Where times lie on the canvas. */
export class Scale {
  readonly pixels: number;
  readonly nsPerPixel: number;

  constructor(
    readonly range: Range,
    width: number,
  ) {
    this.pixels = Math.max(width - LABELS_WIDTH - 6, 1);
    this.nsPerPixel = (range.to - range.from) / this.pixels;
  }

  x(time: number): number {
    return (
      LABELS_WIDTH + Math.min(Math.max((time - this.range.from) / this.nsPerPixel, 0), this.pixels)
    );
  }

  /** Adds `sign` times the part of each pixel that a stretch of time covers. */
  spread(shares: Float64Array, start: number, length: number, sign: number): void {
    const from = (start - this.range.from) / this.nsPerPixel;
    const width = length / this.nsPerPixel;
    if (from >= 0 && from + width <= (from | 0) + 1) {
      shares[from | 0] += sign * width;
      return;
    }
    const end = this.x(start + length) - LABELS_WIDTH;
    for (let x = this.x(start) - LABELS_WIDTH; x < end; x = Math.floor(x) + 1) {
      shares[Math.floor(x)] += sign * (Math.min(Math.floor(x) + 1, end) - x);
    }
  }

  time(x: number): number {
    return this.range.from + Math.min(Math.max(x - LABELS_WIDTH, 0), this.pixels) * this.nsPerPixel;
  }
}

export class Lane {
  isOpen = false;
  /** A trace has its time off the CPU as events. */
  private readonly offCpu: ThreadEvent[];
  private readonly strips: Strip[];
  private stacks: Set<number> | undefined;
  private drawn: { key: string; shares: Map<number, Float64Array[]> } | undefined;
  private deepest: { view: View; depth: number } | undefined;

  constructor(
    private readonly data: Data,
    readonly thread: Thread,
  ) {
    this.offCpu = thread.events.filter(([name]) => name === "schedule");
    this.strips = makeStrips(thread.events.filter(hasBar));
  }

  private get stacksTop(): number {
    return STATES_HEIGHT + this.strips.length * EVENTS_HEIGHT;
  }

  height(view: View): number {
    if (!this.isOpen) return this.stacksTop;
    if (this.deepest?.view !== view) {
      let depth = 0;
      this.stacks ??= new Set(
        this.data.segments.stack.subarray(this.thread.begin, this.thread.end),
      );
      for (const stack of this.stacks)
        depth = Math.max(depth, view.sites.depth[view.siteNode[stack]]);
      this.deepest = { view, depth };
    }
    return this.stacksTop + this.deepest.depth * STACK_ROW + 4;
  }

  draw(chart: Chart, scale: Scale, profile: Profile, emphasis: Emphasis, top: number): void {
    chart.text(
      "text",
      `${this.isOpen ? "▾" : "▸"} ${clipMiddle(threadLabel(this.thread), NAME_ROOM)}`,
      8,
      top + STATES_HEIGHT / 2,
      LABELS_WIDTH - 64,
    );
    const busy = duration(profile.selection.running.get(this.thread) ?? 0).padStart(7);
    chart.text("dim", busy, LABELS_WIDTH - 54, top + STATES_HEIGHT / 2, 50);
    this.drawStates(chart, scale, top + 2);
    let y = top + STATES_HEIGHT;
    for (const { title, events } of this.strips) {
      chart.text("dim", title, 36, y + EVENTS_HEIGHT / 2 - 1, LABELS_WIDTH - 40);
      this.drawEvents(chart, scale, emphasis, events, y);
      y += EVENTS_HEIGHT;
    }
    if (!this.isOpen) return;
    this.drawStacks(chart, scale, profile, emphasis, y);
    this.veil(chart, scale, profile, y, top + this.height(profile.view));
  }

  /** Suspended tasks overlap, so they are faint and add up. Of nested events, the outer is labelled. */
  private drawEvents(
    chart: Chart,
    scale: Scale,
    emphasis: Emphasis,
    events: ThreadEvent[],
    y: number,
  ): void {
    const labels: [colour: string, text: string, x: number, room: number][] = [];
    let labelledTo = 0;
    events.forEach((event, index) => {
      const [name, start, length] = event;
      if (start > scale.range.to || start + length < scale.range.from) return;
      const [from, to] = [scale.x(start), scale.x(start + length)];
      const matches = emphasis.test?.(eventLabel(event));
      const isFaint = name === "task_wait" && !matches;
      chart.context.globalAlpha = isFaint ? 0.15 : 1;
      const colour = isFaint ? "dim" : eventColour(name);
      chart.fill(
        matches ? "match" : colour,
        from,
        y + 1,
        Math.max(to - from - 1, length ? 1 : 2),
        EVENTS_HEIGHT - 2,
      );
      // An instant's label stands beside it, up to the next.
      const end = length ? to : scale.x(events[index + 1]?.[1] ?? Infinity);
      if (isFaint || from < labelledTo || end - from < 26) return;
      const inside = matches ? "match-label" : "frame-text";
      labels.push([length ? inside : "text", eventLabel(event), from + 4, end - from - 7]);
      labelledTo = end;
    });
    chart.context.globalAlpha = 1;
    for (const [colour, text, x, room] of labels)
      chart.text(colour, text, x, y + EVENTS_HEIGHT / 2, room);
  }

  /** For each value of the bits `mask` of a status, the share of each pixel's time that has it. */
  private shares(scale: Scale, mask: number): Float64Array[] {
    const key = `${scale.range.from} ${scale.range.to} ${scale.pixels}`;
    if (this.drawn?.key !== key) this.drawn = { key, shares: new Map() };
    const shares = this.drawn.shares.get(mask) ?? this.findShares(scale, mask);
    this.drawn.shares.set(mask, shares);
    return shares;
  }

  private findShares(scale: Scale, mask: number): Float64Array[] {
    const shares = Array.from(
      { length: mask + 1 },
      (_, bits) => new Float64Array(bits & ~mask ? 0 : scale.pixels + 1),
    );
    const { start, duration: length, status } = this.data.segments;
    const { end } = this.thread;
    const { to } = scale.range;
    for (let i = segmentAt(this.data, this.thread, scale.range.from); i < end && start[i] < to; ) {
      // Neighbours that are alike and touch are spread as one.
      const from = start[i];
      const bits = status[i] & mask;
      let until = from + length[i++];
      while (i < end && start[i] === until && until < to && (status[i] & mask) === bits)
        until += length[i++];
      scale.spread(shares[bits], from, until - from, 1);
    }
    for (const event of this.data.traced && mask === STATE_MASK ? this.offCpu : []) {
      scale.spread(shares[0], event[1], event[2], -1);
      scale.spread(shares[offCpuState(event)], event[1], event[2], 1);
    }
    return shares;
  }

  /** Stacks fade where the mode leaves their time out, and are striped where fusing can be seen. */
  private veil(chart: Chart, scale: Scale, profile: Profile, top: number, bottom: number): void {
    const cover = (bit: number, every: number, alpha: number) =>
      this.shares(scale, bit)[bit].forEach((share, x) => {
        chart.context.globalAlpha = alpha * Math.min(share, 1);
        if (share && x % every === 0) chart.fill("veil", LABELS_WIDTH + x, top, 1, bottom - top);
      });
    chart.context.globalCompositeOperation = "source-atop"; // only what is drawn
    if (!this.data.traced && profile.mode !== "wall") cover(leftOutBy(profile.mode), 1, 0.45);
    if (this.data.resolution > scale.nsPerPixel) cover(FUSED, 4, 0.6);
    chart.context.globalAlpha = 1;
    chart.context.globalCompositeOperation = "source-over";
  }

  /** Each pixel's height is shared out as its time is, so that nothing brief is lost or overdrawn. */
  private drawStates(chart: Chart, scale: Scale, top: number): void {
    const shares = this.shares(scale, STATE_MASK);
    const height = STATES_HEIGHT - 4;
    const base = new Float64Array(scale.pixels).fill(top + height);
    for (const state of [0, 3, 2, 1]) {
      for (let x = 0; x < scale.pixels; x++) {
        const part = Math.max(shares[state][x], 0) * height;
        base[x] -= part;
        if (part) chart.fill(STATES[state].colour, LABELS_WIDTH + x, base[x], 1, part);
      }
    }
  }

  /** The segment that covers `time`, or -1. */
  private covering(time: number): number {
    const i = segmentAt(this.data, this.thread, time);
    return i < this.thread.end && this.data.segments.start[i] <= time ? i : -1;
  }

  /** Frames too brief for a box of their own show as a paler pixel. */
  private drawStacks(
    chart: Chart,
    scale: Scale,
    profile: Profile,
    emphasis: Emphasis,
    top: number,
  ): void {
    const { key, parent, depth } = profile.view.functions;
    const { start, duration: length } = this.data.segments;
    const openedAt: number[] = [];
    const drawnTo: number[] = [];
    let [open, end, last] = [0, 0, 0];

    const close = (node: number) => {
      const level = depth[node];
      const to = scale.x(end);
      const from = openedAt[level];
      const y = top + (level - 1) * STACK_ROW;
      if (y > chart.bottom || y + STACK_ROW < chart.top) return;
      const func = this.data.functions[key[node]];
      if (to - from >= 1) {
        const asks = this.data.traced && this.data.resolution > scale.nsPerPixel && to - from > 30;
        const frame = asks ? this.frameOf(profile, last, level) : undefined;
        const suffix = frame?.isFused && frame.calls > 1 ? ` ×${count(frame.calls)}` : "";
        chart.box(func, key[node], emphasis, from, y, to - from, { height: STACK_ROW, suffix });
      } else if (to > (drawnTo[level] ?? 0)) {
        drawnTo[level] = Math.floor(to) + 1;
        chart.context.globalAlpha = 0.6;
        chart.fill(
          emphasis.matches?.[key[node]] ? "match" : func.kind,
          Math.floor(to),
          y,
          1,
          STACK_ROW - 1,
        );
        chart.context.globalAlpha = 1;
      }
    };
    const moveTo = (next: number) => {
      let shared = next;
      while (open !== shared) {
        if (shared > open) {
          shared = parent[shared];
        } else {
          close(open);
          open = parent[open];
        }
      }
      for (let node = next; node !== shared; node = parent[node])
        openedAt[depth[node]] = scale.x(end);
      open = next;
    };

    for (
      let i = segmentAt(this.data, this.thread, scale.range.from);
      i < this.thread.end && start[i] < scale.range.to;
      i++
    ) {
      // Samples leave small gaps that mean nothing; between calls, every gap is real.
      if (start[i] - end > (this.data.traced ? 0 : 3 * scale.nsPerPixel)) moveTo(0);
      end = start[i];
      moveTo(profile.view.nodeOf(i));
      last = i;
      // Of the samples that share half a pixel, the first stands for all.
      const limit = this.data.traced ? -Infinity : end + scale.nsPerPixel / 2;
      if (start[i + 1] < limit) i = Math.max(segmentAt(this.data, this.thread, limit) - 1, i);
      end = start[i] + length[i];
    }
    moveTo(0);
  }

  private ancestor(profile: Profile, segment: number, level: number): number {
    const { parent, depth } = profile.view.functions;
    let node = segment < 0 ? 0 : profile.view.nodeOf(segment);
    while (depth[node] > level) node = parent[node];
    return depth[node] === level ? node : 0;
  }

  /** The frame at a point, with `y` from the top of the lane, and how long it stays on the stack. */
  frameAt(profile: Profile, time: number, y: number): Frame | undefined {
    const level = Math.floor((y - this.stacksTop) / STACK_ROW) + 1;
    return level > 0 ? this.frameOf(profile, this.covering(time), level) : undefined;
  }

  /** The first and last of the touching segments around one that are all alike. */
  private run(segment: number, isAlike: (other: number) => boolean): [number, number, Range] {
    const { start, duration: length } = this.data.segments;
    const touches = (i: number) => start[i] + length[i] === start[i + 1];
    let [first, last] = [segment, segment];
    while (first > this.thread.begin && touches(first - 1) && isAlike(first - 1)) first--;
    while (last + 1 < this.thread.end && touches(last) && isAlike(last + 1)) last++;
    return [first, last, { from: start[first], to: start[last] + length[last] }];
  }

  private frameOf(profile: Profile, segment: number, level: number): Frame | undefined {
    const { view } = profile;
    const node = this.ancestor(profile, segment, level);
    if (!node) return undefined;
    const [first, last, range] = this.run(
      segment,
      (other) => this.ancestor(profile, other, level) === node,
    );
    const { stack, status, calls, duration: length, weight } = this.data.segments;
    const frame = { func: view.functions.key[node], range, calls: 0, overhead: 0, isFused: false };
    for (let i = first; this.data.traced && i <= last; i++) {
      frame.overhead += length[i] - weight[i];
      if (view.nodeOf(i) === node && view.isVisible[stack[i]]) frame.calls += calls[i];
    }
    // A frame that outlasts the intervals at its ends is real, whatever is fused inside it.
    frame.isFused =
      Boolean((status[first] | status[last]) & FUSED) &&
      range.to - range.from <= 2 * this.data.resolution;
    return frame;
  }

  private eventAt(scale: Scale, time: number, y: number): ThreadEvent | undefined {
    const isState = y < STATES_HEIGHT;
    const events = isState
      ? this.offCpu
      : this.strips[Math.floor((y - STATES_HEIGHT) / EVENTS_HEIGHT)]?.events;
    const near = (slack: number) =>
      events?.findLast(
        ([, start, length]) => start - slack <= time && time <= start + length + slack,
      );
    return near(0) ?? (isState ? undefined : near(3 * scale.nsPerPixel));
  }

  /** The event, or the stretch in one state, at a point above the stacks. */
  happeningAt(
    profile: Profile,
    scale: Scale,
    time: number,
    y: number,
  ): { range: Range; site: number; lines: string[] } | undefined {
    const event = this.eventAt(scale, time, y);
    if (event)
      return {
        range: { from: event[1], to: event[1] + event[2] },
        site: event[4],
        lines: describeEvent(this.data, event),
      };
    const segment = this.covering(time);
    if (y >= STATES_HEIGHT || segment < 0) return undefined;
    const { data, thread } = this;
    const { status, stack } = data.segments;
    const state = status[segment] & STATE_MASK;
    // Two waits in a row are told apart by their stacks.
    const [, , range] = this.run(
      segment,
      (other) => status[other] === status[segment] && (!state || stack[other] === stack[segment]),
    );
    const [syscall, subject] = data.waits[(status[segment] >> WAIT_SHIFT) - 1] ?? ["", ""];
    const name = data.traced ? "in calls" : STATES[state].name;
    const what = `${name}${syscall && ` in ${syscall}`}${subject && ` on ${subject}`}`;
    const site = profile.view.lineOf(segment);
    const func = data.functions[data.sites.func[site]];
    const lines = [
      `${printable(what)} for ${duration(range.to - range.from)}`,
      `${func.label}  ${sitePlace(data, site)}`,
      state === GIL_WAIT
        ? describeGilHolder(profile.view, thread, time)
        : describeLockHolder(data, thread, range, time),
    ];
    return { range, site: state ? site : 0, lines };
  }

  describe(profile: Profile, scale: Scale, time: number, y: number): string[] | undefined {
    if (y < this.stacksTop) return this.happeningAt(profile, scale, time, y)?.lines;
    const frame = this.frameAt(profile, time, y);
    if (!frame) return undefined;
    const func = this.data.functions[frame.func];
    const length = duration(frame.range.to - frame.range.from);
    const parts = frame.calls ? count(frame.calls, "call") : "pieces";
    return [
      func.label,
      frame.isFused
        ? `${length} in ${parts}, fused from within ${duration(2 * this.data.resolution)}`
        : length,
      frame.overhead ? `of which tracing itself took about ${duration(frame.overhead)}` : "",
      `${func.kind}  ${func.place}`,
    ];
  }
}
