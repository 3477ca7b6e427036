// Events as labels and sentences, and laid out in rows.

import { type Data, sitePlace, type ThreadEvent } from "./data";
import { duration, printable } from "./text";

/** Of a trace's `schedule` event: an index of STATES. */
export function offCpuState(event: ThreadEvent): number {
  return event[3].preempted === "true" ? 3 : 1;
}

/** A trace's waits are in the strip of states, and a process that ends well needs no mark. */
export function hasBar([name, , , fields]: ThreadEvent): boolean {
  return name !== "schedule" && !(name === "exit" && fields.exit_status === "0");
}

/** One of style.css. */
export function eventColour(name: string): string {
  if (name === "gc") return "gc";
  return ["stall", "exit", "crash"].includes(name) ? "trouble" : "event";
}

function taskName(fields: Record<string, string>): string {
  const parts = [fields.task, fields.function].filter((part) => part);
  return parts.length === 2 ? `${parts[0]} (${parts[1]})` : (parts[0] ?? "a callback");
}

/** What its bar says, and the search matches. */
export function eventLabel([name, , , fields]: ThreadEvent): string {
  if (name === "stall") return printable(`stall: ${taskName(fields)}`);
  if (name.startsWith("task_")) return printable(taskName(fields));
  if (name === "gc" && fields.generation) return printable(`generation ${fields.generation}`);
  return printable(fields.label ?? fields.module ?? fields.type ?? fields.event ?? name);
}

function sentence(event: ThreadEvent): string {
  const [name, , length, fields] = event;
  const [time, label] = [duration(length), eventLabel(event)];
  const part = (key: string, what: string) =>
    Number(fields[key]) ? `, ${duration(Number(fields[key]))} of it ${what}` : "";
  const parts = part("cpu_ns", "on a CPU") + part("ready_ns", "waiting for a CPU");
  switch (name) {
    case "stall":
      return `${taskName(fields)} stalled the event loop for ${time}${parts}`;
    case "task_step":
      return `${label} ran for ${time}${parts}`;
    case "task_wait":
      return `${label} was suspended for ${time}`;
    case "gc":
      return (
        `A garbage collection${fields.generation ? ` of ${label}` : ""} took ` +
        `${fields.estimated === "true" ? "about " : ""}${time}` +
        (fields.collected ? ` and freed ${fields.collected} objects` : "")
      );
    case "import":
      return `Importing ${label} ${fields.found === "false" ? "failed after" : "took"} ${time}`;
    case "exit":
      return fields.signal
        ? `The process was killed by ${fields.signal}${fields.out_of_memory === "true" ? ": out of memory" : ""}`
        : `The process exited with status ${fields.exit_status}`;
    case "exception":
      return `${label} was raised`;
    case "schedule":
      return `${offCpuState(event) === 3 ? "Waited for a CPU" : "Blocked"} for ${time}`;
    default: {
      const rest = Object.entries(fields).filter(([key]) => key !== "label");
      return (
        `${name}${fields.label ? ` ${label}` : ""}${length ? ` took ${time}` : ""}` +
        rest.map(([key, value]) => `, ${key}=${value}`).join("")
      );
    }
  }
}

export function describeEvent(data: Data, event: ThreadEvent): string[] {
  const func = data.sites.func[event[4]];
  const { awaited_by: waiter } = event[3];
  return [
    printable(sentence(event)),
    func ? `in ${data.functions[func].label}, at ${sitePlace(data, event[4])}` : "",
    waiter ? `awaited by ${printable(waiter)}` : "",
  ];
}

export interface Strip {
  title: string;
  events: ThreadEvent[];
}

const MOST_ROWS = 12;
const STRIP_TITLES = new Map([
  ["stall", "event loop"],
  ["task_step", "event loop"],
  ["task_wait", "suspended tasks"],
]);

/** A strip for each kind of event. Spans take as many as they need not to overlap. */
export function makeStrips(events: ThreadEvent[]): Strip[] {
  const kinds = new Map<string, { events: ThreadEvent[]; end: number }[]>();
  for (const event of events.toSorted((a, b) => a[1] - b[1] || b[2] - a[2])) {
    const [name, start, length] = event;
    const kind = STRIP_TITLES.get(name) ?? name;
    const rows = kinds.get(kind) ?? [];
    kinds.set(kind, rows);
    const most = kind === "span" ? MOST_ROWS : 1;
    let row = rows.find(({ end }) => end <= start) ?? rows[most - 1];
    if (!row) {
      row = { events: [], end: start };
      rows.push(row);
    }
    row.events.push(event);
    row.end = Math.max(row.end, start + length);
  }
  return [...kinds].flatMap(([kind, rows]) =>
    rows.map((row, index) => ({ title: index ? "" : printable(kind), events: row.events })),
  );
}
