// The rows of the timeline: a heading for each process, with its memory, and its threads' lanes.

import type { Chart } from "./chart";
import { type Data, type Process, processLabel, threadLabel } from "./data";
import { hasBar } from "./events";
import { LABELS_WIDTH, type Lane, type Scale } from "./lane";
import type { Profile } from "./model";
import { amount, count, duration, moment } from "./text";

const HEADING_HEIGHT = 18;
const CURVE_HEIGHT = 44;
const LEAST_FOLDED = 3;

/** One of `lane`, `process` and `idle` is set. */
export interface Row {
  top: number;
  bottom: number;
  lane?: Lane;
  process?: Process;
  /** The threads that are folded into it. */
  idle?: Lane[];
}

function byPlace(a: Process, b: Process): number {
  return a.host.localeCompare(b.host) || a.rank - b.rank || a.pid - b.pid;
}

/** `order` is "start", "cpu" or "name". */
export function layOutRows(
  profile: Profile,
  lanes: Lane[],
  order: string,
  foldsIdle: boolean,
  start: number,
): Row[] {
  const { data } = profile.view;
  const cpu = (lane: Lane) => profile.selection.running.get(lane.thread) ?? 0;
  const groups = new Map<Process, Lane[]>();
  for (const lane of lanes.filter(({ thread }) => profile.selection.running.has(thread))) {
    const process = data.processes[lane.thread.process];
    const group = groups.get(process) ?? [];
    groups.set(process, group);
    if (data.timed) group.push(lane);
  }
  const sum = (group: Lane[]) => group.reduce((total, lane) => total + cpu(lane), 0);
  const sorted = [...groups].sort(
    ([a, left], [b, right]) => (order === "cpu" ? sum(right) - sum(left) : 0) || byPlace(a, b),
  );
  const rows: Row[] = [];
  const add = (height: number, parts: Partial<Row>) => {
    const top = rows.at(-1)?.bottom ?? start;
    rows.push({ top, bottom: top + height, ...parts });
  };
  const names = new Intl.Collator("en", { numeric: true });
  for (const [process, group] of sorted) {
    if (order === "cpu") group.sort((a, b) => cpu(b) - cpu(a));
    if (order === "name")
      group.sort((a, b) => names.compare(threadLabel(a.thread), threadLabel(b.thread)));
    if (process.memory.length) add(CURVE_HEIGHT, { process });
    else if (groups.size > 1) add(HEADING_HEIGHT, { process });
    const isIdle = (lane: Lane) =>
      foldsIdle && !lane.isOpen && !lane.thread.events.some(hasBar) && !cpu(lane);
    const idle = group.filter(isIdle);
    const folds = idle.length >= LEAST_FOLDED;
    for (const lane of group) {
      if (!folds || !isIdle(lane)) add(lane.height(profile.view), { lane });
    }
    if (folds) add(HEADING_HEIGHT, { idle });
  }
  return rows;
}

/** Of a process, or of folded threads. */
export function drawHeading(chart: Chart, scale: Scale, { top, bottom, process, idle }: Row): void {
  const middle = top + HEADING_HEIGHT / 2;
  if (idle) chart.text("dim", `▸ ${count(idle.length, "idle thread")}`, 8, middle, LABELS_WIDTH);
  if (!process) return;
  chart.fill("page", 0, top + 1, chart.width, bottom - top - 2);
  const { memory, peak, peakTime } = process;
  const y = (bytes: number) => bottom - 1 - ((bottom - top - 4) * bytes) / (peak || 1);
  memory.forEach(([time, bytes], index) => {
    const from = Math.round(scale.x(time));
    const to = Math.round(scale.x(memory[index + 1]?.[0] ?? time));
    chart.fill("memory", from, y(bytes), to - from, bottom - 1 - y(bytes));
  });
  chart.text("text", processLabel(process), 4, middle, chart.width);
  if (!memory.length) return;
  chart.text("dim", `RSS, peak ${amount("bytes", peak)}`, 4, middle + 16, LABELS_WIDTH - 8);
  if (peakTime >= scale.range.from && peakTime <= scale.range.to)
    chart.fill("dim", scale.x(peakTime) - 1, top + 2, 1, bottom - top - 3);
}

export function describeHeading({ process }: Row, time: number): string[] | undefined {
  if (!process?.memory.length) return undefined;
  const [, bytes] = process.memory.findLast(([at]) => at <= time) ?? process.memory[0];
  return [
    `${amount("bytes", bytes)} resident at ${moment(time, 1e6)}`,
    `The peak was ${amount("bytes", process.peak)}, at ${moment(process.peakTime, 1e6)}`,
    processLabel(process),
  ];
}

export function describeLane(data: Data, profile: Profile, { thread }: Lane): string[] {
  const busy = duration(profile.selection.running.get(thread) ?? 0);
  return [
    threadLabel(thread),
    `${busy} ${data.traced ? "in calls" : "on a CPU"}`,
    processLabel(data.processes[thread.process]),
  ];
}
