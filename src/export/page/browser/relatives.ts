// A function's callers, or its callees, as a tree. At every level the figures are only what passes
// through that function, and a row names the line that makes the call.

import { sitePlace } from "./data";
import { actsAsRow, element, shortName, swatch } from "./dom";
import type { Profile } from "./model";
import { amountCell } from "./table";
import { count } from "./text";

const MOST_BRANCHES = 100;
const MOST_OPENED = 30;

/** `node` is the one of the view's sites that a row shows, and `counted` the one whose figures it has. */
type Step = [node: number, counted: number];

interface Branch {
  func: number;
  /** Where the call is made. */
  site: number;
  steps: Step[];
  total: number;
}

export class Relatives {
  private readonly body = element("tbody", "");

  constructor(
    table: HTMLElement,
    private readonly isCallers: boolean,
    traced: boolean,
    private readonly follow: (func: number, site: number) => void,
  ) {
    const headings = ["Total", ...(traced ? ["Calls"] : [])].map((text) => element("th", "", text));
    const title = element("th", "name", isCallers ? "Called by" : "Calls to");
    table.append(element("thead", "", element("tr", "", ...headings, title)), this.body);
  }

  /** A recursion counts once, at its outermost call. */
  show(profile: Profile, func: number): void {
    const { sites: tree, data } = profile.view;
    const steps: Step[] = [];
    const isFunc = new Int32Array(tree.size).map((_, node) =>
      Number(profile.siteTotal[node] > 0 && data.sites.func[tree.key[node]] === func),
    );
    tree.outermost(isFunc, (node) => steps.push([node, node]));
    this.body.replaceChildren(...this.rows(profile, steps, 0));
    if (this.body.rows[0]) this.body.rows[0].tabIndex = 0;
  }

  private branches(profile: Profile, steps: Step[]): Branch[] {
    const { sites: tree, data } = profile.view;
    const found = new Map<number, Branch>();
    const add = (node: number, counted: number, site: number) => {
      if (!node || !profile.siteTotal[counted]) return;
      const func = data.sites.func[tree.key[node]];
      const key = site * data.functions.length + func;
      const branch: Branch = found.get(key) ?? { func, site, steps: [], total: 0 };
      found.set(key, branch);
      branch.steps.push([node, counted]);
      branch.total += profile.siteTotal[counted];
    };
    for (const [node, counted] of steps) {
      if (this.isCallers) {
        add(tree.parent[node], counted, tree.key[tree.parent[node]]);
        continue;
      }
      for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child])
        add(child, child, tree.key[node]);
    }
    return [...found.values()].sort((a, b) => b.total - a.total).slice(0, MOST_BRANCHES);
  }

  /** The largest callers start open, as far as the user's own code. */
  private rows(profile: Profile, steps: Step[], depth: number): HTMLElement[] {
    return this.branches(profile, steps).flatMap((branch, index) => {
      const row = this.row(profile, branch, depth);
      const isOwn = profile.view.data.sites.isOwn[branch.site];
      if (!this.isCallers || index || isOwn || depth >= MOST_OPENED || !row.ariaExpanded)
        return [row];
      row.ariaExpanded = "true";
      return [row, ...this.rows(profile, branch.steps, depth + 1)];
    });
  }

  private row(profile: Profile, branch: Branch, depth: number): HTMLElement {
    const { sites: tree, data } = profile.view;
    const { kind, label } = data.functions[branch.func];
    const row = element("tr", "", amountCell(data.unit, branch.total, profile.total[0]));
    const calls = branch.steps.reduce((sum, [, counted]) => sum + profile.siteCalls[counted], 0);
    if (data.traced) row.append(element("td", "", count(calls)));
    // A trace knows no calling lines, and nor does most native code.
    const hasLine = !data.traced && data.sites.line[branch.site] > 0;
    const place = hasLine
      ? `at ${sitePlace(data, branch.site)}`
      : data.functions[branch.func].place;
    const link = element("span", "dim link", place);
    const name = element(
      "td",
      "name",
      swatch(kind),
      element("span", "", shortName(data.functions[branch.func])),
      link,
    );
    name.title = `${label}\n${place}`;
    name.style.paddingLeft = `${4 + 8 * Math.min(depth, 16)}px`;
    row.append(name);
    row.ariaLevel = String(depth + 1);
    const next = this.isCallers ? tree.parent : tree.firstChild;
    if (branch.steps.some(([node]) => next[node])) row.ariaExpanded = "false";

    const setOpen = (opens: boolean) => {
      if (row.ariaExpanded !== String(!opens)) return;
      row.ariaExpanded = String(opens);
      if (opens) row.after(...this.rows(profile, branch.steps, depth + 1));
      else while (Number(row.nextElementSibling?.ariaLevel) > depth + 1) row.nextSibling?.remove();
    };
    actsAsRow(row, (event) => {
      if (event.target === link && hasLine) this.follow(data.sites.func[branch.site], branch.site);
      else if (event.target === link || event instanceof KeyboardEvent) this.follow(branch.func, 0);
      else setOpen(row.ariaExpanded === "false");
    });
    row.addEventListener("keydown", ({ key }) => {
      if (key === "ArrowRight" || key === "ArrowLeft") setOpen(key === "ArrowRight");
    });
    return row;
  }
}
