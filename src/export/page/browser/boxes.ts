// The tree that the flame graph draws, made only as far as it is looked at.

import type { Profile } from "./model";

export interface Box {
  /** 0 for the root. */
  func: number;
  total: number;
  /** Both are 0 where they mean nothing: in a caller of an inverted graph. */
  self: number;
  calls: number;
  /** In the order of their names. */
  children(): Box[];
}

function lazyChildren(profile: Profile, make: () => Box[]): () => Box[] {
  const { functions } = profile.view.data;
  let children: Box[] | undefined;
  return () => {
    children ??= make().sort((a, b) => {
      const [left, right] = [functions[a.func].name, functions[b.func].name];
      return Number(left > right) - Number(left < right) || a.func - b.func;
    });
    return children;
  };
}

export function calleeBox(profile: Profile, node = 0): Box {
  const tree = profile.view.functions;
  const children = lazyChildren(profile, () => {
    const boxes = [];
    for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child]) {
      if (profile.total[child]) boxes.push(calleeBox(profile, child));
    }
    return boxes;
  });
  return {
    func: tree.key[node],
    total: profile.total[node],
    self: profile.self[node],
    calls: profile.calls[node],
    children,
  };
}

/** `rest` is what is left of each stack above this box, with the time of that stack. */
function callerBox(profile: Profile, func: number, rest: [node: number, time: number][]): Box {
  const { key, parent } = profile.view.functions;
  const children = lazyChildren(profile, () => {
    const groups = new Map<number, [number, number][]>();
    for (const [node, time] of rest) {
      if (!node) continue;
      const group = groups.get(key[node]) ?? [];
      group.push([parent[node], time]);
      groups.set(key[node], group);
    }
    return Array.from(groups, ([caller, above]) => callerBox(profile, caller, above));
  });
  return {
    func,
    total: rest.reduce((sum, [, time]) => sum + time, 0),
    self: 0,
    calls: 0,
    children,
  };
}

/** Below it are functions by their self time, and below each its callers. */
export function invertedRoot(profile: Profile): Box {
  const stacks: [number, number][] = [];
  profile.self.forEach((time, node) => {
    if (time) stacks.push([node, time]);
  });
  return callerBox(profile, 0, stacks);
}

/** The path that has the most of `path`, in a tree where frames have been added or taken away. */
export function translatePath(profile: Profile, root: Box, path: number[]): number[] {
  type Step = { box: Box; before?: Step };
  let last: Step = { box: root };
  for (const func of path.filter((one) => profile.byFunction.has(one))) {
    const queue = [last];
    for (const before of queue) {
      const box = before.box.children().find((child) => child.func === func);
      if (box) {
        last = { box, before };
        break;
      }
      for (const child of before.box.children()) queue.push({ box: child, before });
    }
  }
  const found = [];
  for (let step = last; step.before; step = step.before) found.push(step.box.func);
  return found.reverse();
}
