// The view flags applied to the data, and its sums. This follows analysis/view.c.

import type { Data, Func, Range } from "./data";
import { patternList } from "./patterns";
import type { Selection } from "./selection";
import { Tree } from "./tree";

const LEVELS = ["mixed", "all", "extensions", "leaf", "python", "own"];
const PLACE_BELOW_PYTHON = 2;
const PLACE_ABOVE_PYTHON = 4;

/** For each site, a bit for each place in a stack where it shows. */
function visiblePlaces(data: Data, level: string, shown: boolean[], hide: string): Uint8Array {
  const hidden = data.functions.map(patternList(hide));
  const scale = 256 ** LEVELS.indexOf(level);
  const { func, visibility } = data.sites;
  return new Uint8Array(func.length).map((_, site) => {
    if (shown[func[site]]) return 255;
    return hidden[func[site]] ? 0 : Math.floor(visibility[site] / scale) % 256;
  });
}

function bySite(data: Data, test: (func: Func) => boolean): Uint8Array {
  const results = data.functions.map(test);
  return new Uint8Array(data.sites.func.length).map((_, site) =>
    Number(results[data.sites.func[site]]),
  );
}

export interface ViewFlags {
  level: string;
  show: string;
  hide: string;
  focus: string;
}

/** The visible part of each stack. */
export class View {
  readonly sites: Tree;
  readonly functions: Tree;
  /** By stack: its node of `sites`, and whether its own frame is part of that. */
  readonly siteNode: Int32Array;
  readonly isVisible: Uint8Array;
  /** By node of `sites`: its node of `functions`. */
  readonly functionNode: Int32Array;

  constructor(
    readonly data: Data,
    readonly flags: ViewFlags,
  ) {
    this.sites = new Tree(2 * data.stackCount + 1);
    this.siteNode = new Int32Array(data.stackCount);
    this.isVisible = new Uint8Array(data.stackCount);
    this.placeStacks();
    this.functions = new Tree(this.sites.size);
    this.functionNode = new Int32Array(this.sites.size);
    for (let node = 1; node < this.sites.size; node++) {
      const func = data.sites.func[this.sites.key[node]];
      this.functionNode[node] = this.functions.child(
        this.functionNode[this.sites.parent[node]],
        func,
      );
    }
  }

  private placeStacks(): void {
    const { data, sites: tree, siteNode, isVisible } = this;
    const { level, show, hide, focus } = this.flags;
    const { sites, stackCount, traced, collection } = data;
    const { parent, site, abovePython } = data.stacks;
    const isAdded = data.functions.map(patternList([show, focus].filter((text) => text).join(",")));
    const places = visiblePlaces(data, level, isAdded, hide);
    const isFocus = bySite(data, patternList(focus));
    // A label stays above the focus, and the root of suspended tasks gives way to it.
    const isRoot = bySite(
      data,
      ({ kind, name }) => kind === "label" || (!focus && kind === "gap" && name === "[suspended]"),
    );
    const inFocus = new Uint8Array(stackCount).fill(focus ? 0 : 1);
    const isOwnLevel = level === "own";
    /** At the level "own", other code shows only where the user's own code calls it. */
    const fitsBelow = (node: number, key: number): boolean => {
      const caller = tree.key[tree.key[node] === collection ? tree.parent[node] : node];
      return isAdded[sites.func[key]] || Boolean(sites.isOwn[key] || sites.isOwn[caller]);
    };

    // Whether a frame shows can depend on whether Python runs below it. A traced call knows; for a
    // sampled stack both answers are kept.
    const ifAbove = new Int32Array(stackCount);
    const calleePlace = new Uint8Array(stackCount);
    for (let id = 1; id < stackCount; id++) {
      const caller = parent[id];
      const key = site[id];
      const place = calleePlace[caller];
      const above = siteNode[caller];
      calleePlace[id] = place | sites.calleePlace[key];
      inFocus[id] = inFocus[caller] | isFocus[key];
      siteNode[id] = ifAbove[id] = above;
      if (isRoot[key]) {
        siteNode[id] = ifAbove[id] = tree.child(0, key);
        continue;
      }
      if (!inFocus[id]) continue;
      if (!traced) {
        const from = ifAbove[caller];
        const shows = (places[key] >> (place | PLACE_ABOVE_PYTHON)) & 1;
        ifAbove[id] = shows && (!isOwnLevel || fitsBelow(from, key)) ? tree.child(from, key) : from;
        if (sites.calleePlace[key] & PLACE_BELOW_PYTHON) {
          siteNode[id] = ifAbove[id];
          continue;
        }
      }
      let shows = (places[key] >> (place | (abovePython[id] * PLACE_ABOVE_PYTHON))) & 1;
      if (isOwnLevel && !fitsBelow(above, key)) shows = 0;
      if (key === collection) shows = Number(above > 0);
      isVisible[id] = shows;
      if (!shows) continue;
      const isKnown = tree.parent[ifAbove[id]] === above && tree.key[ifAbove[id]] === key;
      siteNode[id] = isKnown ? ifAbove[id] : tree.child(above, key);
    }
    for (let id = 1; id < stackCount; id++) {
      const node = siteNode[id];
      if (!inFocus[id]) siteNode[id] = 0;
      else if (!traced && (!node || isRoot[tree.key[node]]))
        siteNode[id] = tree.child(node, data.nothingVisible);
    }
  }

  /** A segment's innermost own site, or else its innermost Python one, or else its innermost. */
  lineOf(segment: number): number {
    const { sites, segments, functions } = this.data;
    const { key, parent } = this.sites;
    const innermost = this.siteNode[segments.stack[segment]];
    let python = 0;
    for (let node = innermost; node; node = parent[node]) {
      if (sites.isOwn[key[node]]) return key[node];
      if (functions[sites.func[key[node]]].kind === "python") python ||= key[node];
    }
    return python || key[innermost];
  }

  /** The node of `functions` that a segment has. */
  nodeOf(segment: number): number {
    return this.functionNode[this.siteNode[this.data.segments.stack[segment]]];
  }
}

export interface Figures {
  self: number;
  total: number;
  calls: number;
}

function figuresOf(map: Map<number, Figures>, key: number): Figures {
  let figures = map.get(key);
  if (!figures) {
    figures = { self: 0, total: 0, calls: 0 };
    map.set(key, figures);
  }
  return figures;
}

/** Adds each value to the sum at its node. Node 0 stands for what is not shown. */
function gather(values: Float64Array, nodes: Int32Array, sums: Float64Array): void {
  for (let i = 1; i < nodes.length; i++) sums[nodes[i]] += values[i];
  sums[0] = 0;
}

function sumShown(values: Float64Array, nodes: Int32Array): number {
  return values.reduce((sum, value, i) => (nodes[i] ? sum + value : sum), 0);
}

/** A selection as a view shows it. */
export class Profile {
  /** By node of the view's `functions`. */
  readonly self: Float64Array;
  readonly total: Float64Array;
  readonly calls: Float64Array;
  readonly byFunction: Map<number, Figures>;
  /** By node of the view's `sites`. */
  readonly siteSelf: Float64Array;
  readonly siteTotal: Float64Array;
  readonly siteCalls: Float64Array;
  readonly mode: string;
  readonly range: Range;
  /** The tracer's own cost, which no other figure has. */
  overhead = 0;
  suspended = 0;
  /** Counted only in a comparison. */
  samples = 0;

  constructor(
    readonly view: View,
    readonly selection: Selection,
  ) {
    this.siteSelf = new Float64Array(view.sites.size);
    this.siteCalls = new Float64Array(view.sites.size);
    this.self = new Float64Array(view.functions.size);
    this.calls = new Float64Array(view.functions.size);
    [this.mode, this.range] = [selection.mode, selection.range];
    const { siteNode, isVisible, data } = view;
    const { amounts, counts, overheads } = selection;
    const { siteSelf, siteCalls } = this;
    gather(amounts, siteNode, siteSelf);
    if (data.traced) {
      gather(
        counts.map((count, stack) => count * isVisible[stack]),
        siteNode,
        siteCalls,
      );
      gather(siteCalls, view.functionNode, this.calls);
      this.overhead = sumShown(overheads, siteNode);
    } else if (data.side) {
      this.samples = sumShown(counts, siteNode);
    }
    if (data.segmentCount > (data.threads.at(-1)?.end ?? 0))
      this.suspended = sumShown(selection.suspended, siteNode);
    gather(siteSelf, view.functionNode, this.self);
    this.siteTotal = view.sites.totals(this.siteSelf);
    this.total = view.functions.totals(this.self);
    this.byFunction = this.group((node) => view.functions.key[node]);
  }

  /** Sums nodes of the view's `functions` by group; group 0 is left out. */
  group(groupOf: (node: number) => number): Map<number, Figures> {
    const { functions, data } = this.view;
    const groups = new Int32Array(functions.size);
    const sums: Figures[] = new Array(data.functions.length + 1);
    const found = new Map<number, Figures>();
    for (let node = 1; node < groups.length; node++) {
      const group = this.total[node] || this.calls[node] ? groupOf(node) : 0;
      if (!group) continue;
      groups[node] = group;
      sums[group] ??= figuresOf(found, group);
      sums[group].self += this.self[node];
      sums[group].calls += this.calls[node];
    }
    functions.outermost(groups, (node) => {
      sums[groups[node]].total += this.total[node];
    });
    return found;
  }

  /**
   * A file's time by line, and the line where `func` spends most. As in `report --lines`, the self
   * time of sampled frames without a line goes to the nearest caller with one.
   */
  lines(path: string, func: number): { lines: Map<number, Figures>; hottest: number } {
    const { sites: tree, data } = this.view;
    const self = this.siteSelf.slice();
    for (let node = data.traced ? 0 : tree.size - 1; node > 0; node--) {
      if (!data.sites.line[tree.key[node]]) self[tree.parent[node]] += self[node];
    }
    const total = this.siteTotal;
    const file = data.files.indexOf(path);
    const lineOf = new Int32Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
      const site = tree.key[node];
      if (total[node] && data.sites.file[site] === file) lineOf[node] = data.sites.line[site];
    }
    const lines = new Map<number, Figures>();
    tree.outermost(lineOf, (node) => {
      figuresOf(lines, lineOf[node]).total += total[node];
    });
    let [hottest, most] = [data.functions[func].line, 0];
    for (let node = 1; node < tree.size; node++) {
      if (!lineOf[node]) continue;
      const figures = figuresOf(lines, lineOf[node]);
      figures.self += self[node];
      if (data.sites.func[tree.key[node]] === func && figures.total > most)
        [hottest, most] = [lineOf[node], figures.total];
    }
    return { lines, hottest };
  }
}
