// What `pyweft explain` says: the findings, and the user's own lines with what each spends in.

import { type Data, sitePlace } from "./data";
import { actsAsRow, byId, element } from "./dom";
import type { Profile } from "./model";
import { amountCell } from "./table";
import { abbreviate, percent, printable } from "./text";
import { Tree } from "./tree";

const MOST_LINES = 50;
const MOST_CALLEES = 3;

export interface OwnLine {
  site: number;
  total: number;
  /** By the function that it calls first. */
  callees: Map<number, number>;
}

/**
 * The largest first. As in analysis/explain/lines.h, an amount belongs to the innermost own line of
 * its stack. Where no stack has one, any Python line stands in.
 */
export function ownLines(profile: Profile): OwnLine[] {
  const { sites: tree, data } = profile.view;
  const { siteSelf, siteTotal } = profile;
  const { sites, functions } = data;
  const { key, parent, size } = tree;
  let hasOwn = false;
  for (let node = 1; node < size && !hasOwn; node++)
    hasOwn = siteTotal[node] > 0 && sites.isOwn[key[node]] > 0;
  const isOwner = hasOwn
    ? sites.isOwn
    : sites.func.map((func) => Number(functions[func].kind === "python"));
  const isModule = functions.map(({ name }) => name === "<module>");
  const isWrapper = functions.map(({ name }, func) => !func || name.includes(".<locals>."));

  // A part is an own site and the function that it calls first.
  const parts = new Tree(size + 1);
  const partOf = new Int32Array(size);
  const amounts = new Float64Array(size + 1);
  for (let node = 1; node < size; node++) {
    if (!siteTotal[node]) continue;
    let part = partOf[parent[node]];
    if (isOwner[key[node]]) {
      part = parts.child(0, key[node]);
    } else if (part) {
      const func = sites.func[key[node]];
      const owner = parts.parent[part];
      const first = owner ? parts.key[part] : 0;
      if (isWrapper[first] || (isModule[func] && !isModule[first]))
        part = parts.child(owner || part, func);
    }
    partOf[node] = part;
    amounts[part] += siteSelf[node];
  }

  const lines = new Map<number, OwnLine>();
  for (let part = 1; part < parts.size; part++) {
    if (!amounts[part]) continue;
    const site = parts.key[parts.parent[part] || part];
    // A lambda and its caller may be one line.
    const id =
      sites.line[site] && !data.traced ? sites.file[site] * 2 ** 24 + sites.line[site] : -site;
    const line = lines.get(id) ?? { site, total: 0, callees: new Map() };
    lines.set(id, line);
    line.total += amounts[part];
    const callee = parts.parent[part] && parts.key[part];
    if (callee) line.callees.set(callee, (line.callees.get(callee) ?? 0) + amounts[part]);
  }
  return [...lines.values()].sort((a, b) => b.total - a.total);
}

export class Explain {
  private readonly texts = new Map<string, string[]>();

  constructor(
    private readonly data: Data,
    private readonly visit: (site: number) => void,
  ) {
    for (const { path, text } of data.sources ?? []) this.texts.set(path, text.split("\n"));
    for (const { text, next, file, line } of data.findings) {
      const site = data.sites.line.findIndex(
        (own, id) => line > 0 && own === line && data.files[data.sites.file[id]] === file,
      );
      const item = element("li", "", element("strong", "", printable(text)));
      if (site > 0) {
        const link = element("button", "link", "Show the line");
        link.addEventListener("click", () => visit(site));
        item.append(" ", link);
      }
      item.append(element("div", "dim", `Try: ${printable(next)}`));
      byId("findings").append(item);
    }
  }

  show(profile: Profile, lines: OwnLine[]): void {
    const rows = lines.slice(0, MOST_LINES).map((line) => this.row(line, profile.total[0]));
    if (rows[0]) rows[0].tabIndex = 0;
    byId("own-lines").replaceChildren(element("tbody", "", ...rows));
  }

  private calleeName(func: number): string {
    const { name, label, place } = this.data.functions[func];
    return name === "<module>" ? `importing ${place.replace(/:\d+$/, "")}` : abbreviate(label);
  }

  private row({ site, total, callees }: OwnLine, all: number): HTMLElement {
    const { data } = this;
    const [func, file, number] = [
      data.sites.func[site],
      data.sites.file[site],
      data.sites.line[site],
    ];
    const code = printable(this.texts.get(data.files[file])?.[number - 1]?.trim() ?? "");
    const spent = [...callees]
      .sort((a, b) => b[1] - a[1])
      .slice(0, MOST_CALLEES)
      .filter(([, part]) => part >= total / 20)
      .map(([callee, part]) => `${percent(part, total)} in ${this.calleeName(callee)}`);
    const cell = element(
      "td",
      "name",
      element("div", "code", code || data.functions[func].label),
      element("div", "dim", [sitePlace(data, site), ...spent].join(" · ")),
    );
    cell.title = `${code}\n${cell.lastChild?.textContent}`;
    const row = element("tr", "", amountCell(data.unit, total, all), cell);
    actsAsRow(row, () => this.visit(site));
    return row;
  }
}
