// The sums of one mode and range on some threads, by stack. They do not depend on which frames show.

import {
  type Data,
  isWhole,
  leftOutBy,
  type Range,
  STATE_MASK,
  segmentAt,
  type Thread,
  WAIT_SHIFT,
} from "./data";

/** Whose time counts. As with --tid, a single thread has no suspended time. */
export type Scope = Pick<Data, "threads" | "suspendedIn">;

export class Selection {
  readonly amounts: Float64Array;
  /** Of samples, or of the calls that reach into the range. */
  readonly counts: Float64Array;
  /** The tracer's own cost, which the amounts leave out. */
  readonly overheads: Float64Array;
  /** Each thread's time on a CPU, or in calls, whatever the mode. */
  readonly running = new Map<Thread, number>();
  /** By stack, the part of the amounts that is the time of suspended tasks and greenlets. */
  readonly suspended: Float64Array;

  constructor(
    private readonly data: Data,
    readonly mode: string,
    readonly range: Range,
    private readonly scope: Scope = data,
  ) {
    [this.amounts, this.counts, this.overheads, this.suspended] = [0, 1, 2, 3].map(
      () => new Float64Array(data.stackCount),
    );
    for (const thread of scope.threads)
      this.running.set(thread, data.traced ? this.addCalls(thread) : this.addSamples(thread));
    this.addSuspended();
  }

  get isWhole(): boolean {
    return isWhole(this.data, this.range) && this.scope === this.data;
  }

  /** As in view.c, a running sample is an instant, and a wait is cut to the range. */
  private addSamples(thread: Thread): number {
    let running = 0;
    const { data, amounts, counts } = this;
    const isAll = isWhole(data, this.range);
    const from = isAll ? -Infinity : this.range.from;
    const to = isAll ? Infinity : this.range.to;
    const { time, weight, stack, status, overhang } = data.segments;
    const leftOut = leftOutBy(this.mode);
    const { end } = thread;
    for (let i = segmentAt(data, thread, from - overhang); i < end; i++) {
      const at = time[i];
      if (at >= to) break;
      let part = weight[i];
      if (status[i] & STATE_MASK) part = Math.min(at + part, to) - Math.max(at, from);
      else if (at >= from) running += part;
      else continue;
      if (part <= 0 || status[i] & leftOut) continue;
      amounts[stack[i]] += part;
      counts[stack[i]]++;
    }
    return running;
  }

  private addSuspended(): void {
    const { data, range } = this;
    const { time, weight, stack, status } = data.segments;
    const processes = this.scope.suspendedIn;
    const [isAll, leftOut] = [isWhole(data, range), leftOutBy(this.mode)];
    for (let i = data.threads.at(-1)?.end ?? 0; i < data.segmentCount; i++) {
      if (status[i] & leftOut || !processes.has(status[i] >> WAIT_SHIFT)) continue;
      if (!isAll && (time[i] < range.from || time[i] >= range.to)) continue;
      this.amounts[stack[i]] += weight[i];
      this.suspended[stack[i]] += weight[i];
    }
  }

  private addCalls(thread: Thread): number {
    let running = 0;
    const { data, amounts, counts, overheads } = this;
    const { from, to } = this.range;
    const { start, duration, weight, stack, calls } = data.segments;
    const { end } = thread;
    let i = segmentAt(data, thread, from);
    while (i < end && start[i] < from && start[i] + duration[i] <= from) i++;
    if (i < end && start[i] <= from) this.addCallsUnderWay(thread, i);
    for (; i < end && start[i] < to; i++) {
      const until = start[i] + duration[i];
      const whole = Math.min(until, to) - Math.max(start[i], from);
      const part = Math.max(Math.min(until, to) - Math.max(until - weight[i], from), 0);
      amounts[stack[i]] += part;
      overheads[stack[i]] += whole - part;
      running += part;
      if (start[i] >= from) counts[stack[i]] += calls[i];
    }
    return running;
  }

  /** As in `report`, a call counts if it reaches into the range, unless it began unseen. */
  private addCallsUnderWay(thread: Thread, first: number): void {
    const { start, stack, calls } = this.data.segments;
    const { parent } = this.data.stacks;
    const isInside = start[first] >= this.range.from;
    let open = isInside && calls[first] ? parent[stack[first]] : stack[first];
    for (let i = isInside ? first - 1 : first; open && i >= thread.begin; i--) {
      while (stack[i] < open) open = parent[open];
      if (stack[i] !== open || !calls[i]) continue;
      this.counts[open]++;
      open = parent[open];
    }
  }
}
