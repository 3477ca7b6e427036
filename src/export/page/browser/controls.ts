// The parts of the page that are filled in once: its title, notices, choices and legends.

import { type Data, processLabel, STATE_MASK, threadLabel } from "./data";
import { byId, element, swatch } from "./dom";
import { offCpuState } from "./events";
import { STATES } from "./lane";
import { printable } from "./text";

const KINDS = ["python", "interpreter", "native", "jit", "kernel", "gap", "label"];

export const control = (id: string) => byId<HTMLInputElement>(id);

function legend(id: string, entries: { name: string; colour: string }[]): void {
  byId(id).append(...entries.map(({ name, colour }) => element("span", "", swatch(colour), name)));
}

function showLegends(data: Data): void {
  const sites = new Set(data.stacks.site.subarray(1));
  const used = new Set(Array.from(sites, (site) => data.functions[data.sites.func[site]].kind));
  legend(
    "kinds",
    KINDS.filter((kind) => used.has(kind)).map((kind) => ({ name: kind, colour: kind })),
  );
  if (!data.timed) return;
  const ofThreads = data.segments.status.subarray(0, data.threads.at(-1)?.end ?? 0);
  let states = data.traced
    ? 1
    : ofThreads.reduce((bits, status) => bits | (1 << (status & STATE_MASK)), 0);
  for (const event of data.traced ? data.threads.flatMap((thread) => thread.events) : []) {
    if (event[0] === "schedule") states |= 1 << offCpuState(event);
  }
  if (data.traced && states === 1) legend("states", [{ ...STATES[0], name: "in a call" }]);
  else
    legend(
      "states",
      STATES.filter((_, state) => states & (1 << state)),
    );
  if (data.threads.some(({ events }) => events.some(([name]) => name === "stall")))
    legend("states", [{ name: "event loop stalled", colour: "trouble" }]);
}

function showSides(data: Data, other: Data | undefined): void {
  byId("side-label").hidden = !other;
  const sides = [data.side, other?.side].flatMap((side) => side ?? []);
  for (const { name, isBefore } of sides.sort((a, b) => Number(a.isBefore) - Number(b.isBefore))) {
    const value = isBefore ? "before" : "after";
    byId("side").append(new Option(`${value}: ${printable(name)}`, value));
  }
  legend("changes", [
    { name: "grew", colour: "much-more" },
    { name: "shrank", colour: "much-less" },
    { name: "same, or within noise", colour: "same" },
  ]);
}

/** A thread's value is its index, and a process's is "p" and its index. */
function showThreadChoices(data: Data): void {
  const groups = new Map<number, HTMLElement>();
  const processes = new Set([...data.threads.map(({ process }) => process), ...data.suspendedIn]);
  for (const process of processes.size > 1 ? processes : []) {
    const label = processLabel(data.processes[process]);
    const group = element("optgroup", "", new Option(`all of ${label}`, `p${process}`));
    group.label = label;
    groups.set(process, byId("thread").appendChild(group));
  }
  data.threads.forEach((thread, index) => {
    (groups.get(thread.process) ?? byId("thread")).append(
      new Option(threadLabel(thread), String(index)),
    );
  });
}

export function showFixedParts(data: Data, other: Data | undefined): void {
  const title = printable(data.title);
  byId("title").title = title;
  byId("title").textContent = title.replace(/^\/\S*\//, "");
  document.title = `${byId("title").textContent}${printable(data.part)} - pyweft`;
  byId("part").textContent = data.part && `Showing a part${printable(data.part)}`;
  byId("failures").append(...data.failures.map((text) => element("li", "", printable(text))));
  for (const text of data.caveats) {
    const dismiss = element("button", "dismiss");
    const item = byId("caveats").appendChild(element("li", "", dismiss, printable(text)));
    dismiss.ariaLabel = "Dismiss";
    dismiss.addEventListener("click", () => item.remove());
  }
  byId("measure").append(
    ...data.measures.map((name, index) => new Option(printable(name), String(index))),
  );
  byId("measure-label").hidden = data.measures.length < 2;
  byId("mode-label").hidden = data.traced || !data.timed;
  showSides(data, other);
  document.body.classList.toggle("untimed", !data.timed);
  byId("timeline-panel").hidden =
    !data.timed && !data.processes.some(({ memory }) => memory.length);
  for (const id of ["level", "mode", "show", "hide", "focus"] as const)
    control(id).value = data[id];
  showThreadChoices(data);
  showLegends(data);
  for (const button of Array.from(document.querySelectorAll(".enlarge"))) {
    button.addEventListener("click", () => {
      button.ariaPressed = String(button.closest("section")?.classList.toggle("enlarged"));
    });
  }
}
