// Who held what a thread was waiting for.

import {
  type Data,
  leftOutBy,
  type Range,
  type Sighting,
  segmentAt,
  sitePlace,
  type Thread,
  threadLabel,
} from "./data";
import type { View } from "./model";
import { printable } from "./text";

function holding(data: Data, holder: string, site: number): string {
  const func = data.functions[data.sites.func[site]];
  return `while ${holder} held it${site ? ` in ${func.label}, at ${sitePlace(data, site)}` : ""}`;
}

/** From the other threads' samples. "" if none had it. */
export function describeGilHolder(view: View, waiter: Thread, time: number): string {
  const { data } = view;
  const { start, status } = data.segments;
  for (const thread of data.threads) {
    const i = segmentAt(data, thread, time);
    if (thread.process !== waiter.process || thread === waiter || i === thread.end) continue;
    if (start[i] > time || status[i] & leftOutBy("gil")) continue;
    return holding(data, threadLabel(thread), view.lineOf(i));
  }
  return "";
}

/** From the sighting during `wait` that is nearest to `time`. "" if there is none. */
export function describeLockHolder(data: Data, waiter: Thread, wait: Range, time: number): string {
  let nearest: Sighting | undefined;
  for (const sighting of data.holders) {
    const [thread, at] = sighting;
    if (thread !== waiter.id || at < wait.from || at > wait.to) continue;
    if (!nearest || Math.abs(at - time) < Math.abs(nearest[1] - time)) nearest = sighting;
  }
  if (!nearest) return "";
  const [, , name, pid, tid, site] = nearest;
  const isOutside = pid !== data.processes[waiter.process].pid;
  const holder = tid
    ? `${printable(name) || "thread"} ${tid}${isOutside ? ` of process ${pid}` : ""}`
    : `process ${pid}${name && ` (${printable(name)})`}`;
  return holding(data, holder, site);
}
