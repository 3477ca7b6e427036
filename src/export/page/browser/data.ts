// Unpacks what page.c wrote.

import { printable } from "./text";

export interface Func {
  /** As recorded, for patterns. */
  name: string;
  /** Of a very long name. */
  short?: string;
  /** Safe to show. */
  label: string;
  kind: string;
  origin: string;
  file: string;
  place: string;
  line: number;
  /** In a comparison, what it shares with its counterpart. */
  key?: number;
  /** In a trace, its longest finished call. `time` is without the tracer's cost. */
  longest?: Range & { thread: number; time: number };
}

/** Functions at lines, as columns by site. */
export interface Sites {
  func: Int32Array;
  file: Int32Array;
  line: Int32Array;
  /** A bit for each level and place: see frame_filter.h. */
  visibility: Float64Array;
  calleePlace: Uint8Array;
  isOwn: Uint8Array;
}

export type ThreadEvent = [
  name: string,
  start: number,
  duration: number,
  fields: Record<string, string>,
  site: number,
];

/** At that time, the thread with that id waited for a lock that another held. 0 and "" are unknown. */
export type Sighting = [
  waiter: number,
  time: number,
  name: string,
  pid: number,
  tid: number,
  site: number,
];

export interface Thread {
  id: number;
  name: string;
  /** An index of `processes`. */
  process: number;
  tid: number;
  /** Its segments are those from `begin` up to `end`. */
  begin: number;
  end: number;
  events: ThreadEvent[];
}

export interface Process {
  pid: number;
  /** "" unless there are several. */
  host: string;
  /** Plus 1, or 0. */
  rank: number;
  /** Its resident size from each time on. */
  memory: [time: number, bytes: number][];
  peak: number;
  peakTime: number;
}

export interface Finding {
  text: string;
  next: string;
  file: string;
  line: number;
}

export interface Source {
  path: string;
  /** Only what has time. Other lines are empty, and so is all of a changed file. */
  text: string;
  changed: boolean;
}

/** Times count from the start of the recording. */
interface Tables {
  title: string;
  session: string;
  /** How the command narrowed it by time and by span, such as ", from 2 s"; or "". */
  part: string;
  traced: boolean;
  level: string;
  mode: string;
  /** False for a measure other than time, which has no timeline and no modes. */
  timed: boolean;
  /** Within this, segments may have been fused. 0 if none was. */
  resolution: number;
  unit: string;
  /** For the noise in a comparison: see analysis/values.h. */
  sampling: { period: number; variance: number; coarsest: number };
  /** Only in a comparison. */
  side?: { name: string; isBefore: boolean; normalizes: boolean };
  /** What is shown, by mode. */
  titles: Record<string, string>;
  show: string;
  hide: string;
  focus: string;
  /** The names of the page's sets of data, of which this is one. */
  measures: string[];
  processes: Process[];
  /** Sentences on the processes that crashed, were killed or failed. */
  failures: string[];
  findings: Finding[];
  withSource: boolean;
  stackCount: number;
  /** Those after the last thread's are of suspended tasks: see segments.h. */
  segmentCount: number;
  nothingVisible: number;
  /** The site of the garbage collections in a trace, or 0. */
  collection: number;
  /** A status names one of these, counting from 1. */
  waits: [syscall: string, subject: string][];
  holders: Sighting[];
  functions: Func[];
  /** Each has the members of `Sites`, in their order. */
  siteRows: number[][];
  files: string[];
  threads: Thread[];
  sources?: Source[];
  caveats: string[];
}

export interface Range {
  from: number;
  to: number;
}

export interface Data extends Tables {
  sites: Sites;
  /** By stack. Stack 0 is the root, and a caller comes before its callees. */
  stacks: { parent: Int32Array; site: Int32Array; abovePython: Uint8Array };
  /** Stretches of time with one stack; a thread's are in order and do not overlap. */
  segments: {
    start: Float64Array;
    duration: Float64Array;
    stack: Int32Array;
    status: Int32Array;
    /** Empty unless traced. */
    calls: Int32Array;
    /**
     * What totals go by. A sample's differ from where it is drawn: see analysis/time/timeline.h. In a
     * trace, the weight is what is left after the tracer's cost, which lies at the start.
     */
    time: Float64Array;
    weight: Float64Array;
    /** The most by which what a sample counts for ends after what is drawn. */
    overhang: number;
  };
  /** The indexes of the processes that have time of suspended tasks, with or without a thread's. */
  suspendedIn: Set<number>;
  whole: Range;
}

/** The parts of a segment's status. */
export const STATE_MASK = 3;
export const FUSED = 4;
export const WAIT_SHIFT = 7;
const LEFT_OUT_BY: Record<string, number> = { cpu: 8, wall: 16, gil: 32, active: 64 };

/** The bit of a status that says that the mode leaves it out. */
export function leftOutBy(mode: string): number {
  return LEFT_OUT_BY[mode] ?? 0;
}

async function inflate(base64: string): Promise<Uint8Array> {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

class Varints {
  constructor(
    private readonly bytes: Uint8Array,
    private at: number,
  ) {}

  next(): number {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let scale = 128; byte >= 128; scale *= 128) {
      byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
    }
    return value;
  }

  signed(): number {
    const code = this.next();
    return code % 2 ? -(code + 1) / 2 : code / 2;
  }
}

function readSites(rows: number[][]): Sites {
  const column = (index: number) => rows.map((row) => row[index]);
  return {
    func: new Int32Array(column(0)),
    file: new Int32Array(column(1)),
    line: new Int32Array(column(2)),
    visibility: new Float64Array(column(3)),
    calleePlace: new Uint8Array(column(4)),
    isOwn: new Uint8Array(column(5)),
  };
}

function readStacks(count: number, input: Varints): Data["stacks"] {
  const stacks = {
    parent: new Int32Array(count),
    site: new Int32Array(count),
    abovePython: new Uint8Array(count),
  };
  for (let id = 1; id < count; id++) {
    stacks.parent[id] = id - input.next();
    const key = input.next();
    stacks.site[id] = key >> 1;
    stacks.abovePython[id] = key & 1;
  }
  return stacks;
}

/** The other side is segment_list.c. */
function readSegments(tables: Tables, input: Varints): Data["segments"] {
  const count = tables.segmentCount;
  const [start, duration, weight] = [0, 1, 2].map(() => new Float64Array(count));
  const [stack, status] = [0, 1].map(() => new Int32Array(count));
  const calls = new Int32Array(tables.traced ? count : 0);
  const time = tables.traced ? start : new Float64Array(count);
  for (let i = 0; i < count; i++) start[i] = input.signed();
  for (let i = 0, end = 0; i < count; i++) {
    duration[i] = input.next();
    start[i] += end;
    end = start[i] + duration[i];
  }
  for (let i = 0; i < count; i++) {
    const code = input.signed();
    weight[i] = code && duration[i] + code - (code > 0 ? 1 : 0);
  }
  if (tables.traced) for (let i = 0; i < count; i++) calls[i] = input.signed();
  else for (let i = 0; i < count; i++) time[i] = start[i] + input.signed();
  let overhang = 0;
  const ofThreads = tables.traced ? 0 : (tables.threads.at(-1)?.end ?? 0);
  for (let i = 0; i < ofThreads; i++)
    overhang = Math.max(overhang, time[i] + weight[i] - start[i] - duration[i]);
  for (let i = 0; i < count; i++) stack[i] = input.next();
  for (let i = 0; i < count; i++) status[i] = input.next();
  tables.threads.forEach((thread, index) => {
    thread.begin = tables.threads[index - 1]?.end ?? 0;
  });
  return { start, duration, stack, status, calls, time, weight, overhang };
}

export function isWhole(data: Data, range: Range): boolean {
  return range.from <= data.whole.from && range.to >= data.whole.to;
}

export async function loadData(base64: string): Promise<Data> {
  const bytes = await inflate(base64);
  const split = bytes.indexOf(10);
  const tables: Tables = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
  const input = new Varints(bytes, split + 1);
  const stacks = readStacks(tables.stackCount, input);
  const segments = readSegments(tables, input);
  for (const func of tables.functions) {
    func.label = printable(func.name);
    func.place = printable(func.place) + (func.file && func.line ? `:${func.line}` : "");
  }

  const threads = tables.threads.filter((thread) => thread.begin < thread.end);
  const whole = { from: tables.segmentCount ? Number.POSITIVE_INFINITY : 0, to: 0 };
  for (const { begin, end, process } of threads) {
    // A size that stays the same is seldom written, so the last holds for as long as a thread lives.
    const { memory } = tables.processes[process];
    const [last, until] = [memory.at(-1), segments.start[end - 1] + segments.duration[end - 1]];
    if (tables.timed && last && last[0] < until) memory.push([until, last[1]]);
    whole.from = Math.min(whole.from, segments.start[begin], segments.time[begin]);
    whole.to = Math.max(
      whole.to,
      segments.start[end - 1] + segments.duration[end - 1],
      segments.time[end - 1] + 1,
    );
  }
  const suspendedIn = new Set<number>();
  for (let i = threads.at(-1)?.end ?? 0; i < tables.segmentCount; i++) {
    suspendedIn.add(segments.status[i] >> WAIT_SHIFT);
    whole.from = Math.min(whole.from, segments.time[i]);
    whole.to = Math.max(whole.to, segments.time[i] + 1);
  }
  whole.to = Math.max(whole.to, whole.from + 1);
  const sites = readSites(tables.siteRows);
  return { ...tables, sites, threads, stacks, segments, suspendedIn, whole };
}

/** The thread's first segment that ends at or after `time`, or else its `end`. */
export function segmentAt(data: Data, thread: Thread, time: number): number {
  const { start, duration } = data.segments;
  let [low, high] = [thread.begin, thread.end];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (start[middle] + duration[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function processLabel({ host, rank, pid }: Process): string {
  return [printable(host), rank ? `rank ${rank - 1}` : "", `process ${pid}`]
    .filter((part) => part)
    .join(", ");
}

/** The file and line. Inlined code may be in another file than its function. */
export function sitePlace(data: Data, site: number): string {
  const [file, line] = [data.sites.file[site], data.sites.line[site]];
  const { place, file: own } = data.functions[data.sites.func[site]];
  if (!line) return place;
  return `${data.files[file] === own ? place.replace(/:\d+$/, "") : printable(data.files[file])}:${line}`;
}

export function threadLabel(thread: Thread): string {
  return `${printable(thread.name) || "thread"} ${thread.tid}`;
}
