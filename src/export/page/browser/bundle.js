// Made by scripts/build-page from the TypeScript beside it. Do not edit.
"use strict";
(() => {
  // address.ts
  function parameters() {
    return new URLSearchParams(location.hash.slice(1));
  }
  function numbers(text) {
    return text ? text.split("_").map(Number).filter(Number.isFinite) : [];
  }
  var Address = class {
    /** Settings are restored in their order, and then `show` is called. */
    constructor(settings, show) {
      this.settings = settings;
      this.show = show;
      for (const [name, setting] of Object.entries(settings))
        this.defaults[name] = setting.initial ?? setting.get();
      if (location.hash) this.restore();
      addEventListener("popstate", () => this.restore());
      for (const name of ["click", "dblclick", "mouseup", "change", "keydown", "input", "wheel"]) {
        addEventListener(name, (event) => {
          const isGradual = name === "wheel" || event.target instanceof HTMLInputElement;
          clearTimeout(this.timer);
          this.timer = setTimeout(() => this.save(), isGradual && name !== "change" ? 400 : 0);
        });
      }
    }
    settings;
    show;
    defaults = {};
    timer = 0;
    isLeaving = false;
    /** Loads the page again with these settings. */
    leaveFor(settings) {
      this.isLeaving = true;
      history.pushState(null, "", `#${new URLSearchParams(settings)}`);
      location.reload();
    }
    restore() {
      const given = parameters();
      for (const [name, setting] of Object.entries(this.settings))
        setting.set(given.get(name) ?? this.defaults[name]);
      this.show();
    }
    save() {
      const changed = Object.entries(this.settings).map(([name, setting]) => [name, setting.get()]).filter(([name, text2]) => text2 !== this.defaults[name]);
      const text = String(new URLSearchParams(changed));
      if (!this.isLeaving && text !== String(parameters())) history.pushState(null, "", `#${text}`);
    }
  };

  // patterns.ts
  var CLASSES = new Map(
    Object.entries({
      alnum: "0-9A-Za-z",
      alpha: "A-Za-z",
      blank: " \\t",
      cntrl: "\\0-\\x1f\\x7f",
      digit: "0-9",
      graph: "!-~",
      lower: "a-z",
      print: " -~",
      punct: "!-/:-@\\[-`{-~",
      space: "\\t-\\r ",
      upper: "A-Z",
      xdigit: "0-9A-Fa-f"
    })
  );
  var PART = /\\.|\[(?:[!^]|(?![!^]))(?:\[:\w+:\]|\\.|.)(?:\[:\w+:\]|\\.|[^\]\\])*\]|./gs;
  var MEMBER = /\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gs;
  function bytes(text) {
    return /^[ -~]*$/.test(text) ? text : Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
  }
  function literal(character) {
    return `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
  }
  function globPart(part) {
    if (part === "*") return ".*";
    if (part === "?") return ".";
    if (part === "\\") return "[]";
    if (part.length < 3) return literal(part.slice(-1));
    const negated = "!^".includes(part[1]);
    const members = part.slice(negated ? 2 : 1, -1).replace(MEMBER, (_, name, low = "", high) => {
      if (name) return CLASSES.get(name) ?? "";
      return high && high < low ? "" : `${literal(low)}-${literal(high ?? low)}`;
    });
    return `[${negated ? "^" : ""}${members}]`;
  }
  function glob(pattern) {
    const expression = new RegExp(`^${bytes(pattern).replace(PART, globPart)}$`, "s");
    return (text) => text === pattern || expression.test(bytes(text));
  }
  function moduleGlob(module) {
    if (module === "kernel") return (path) => path === "[kernel]";
    const test = glob(module);
    return (whole) => {
      let path = whole;
      while (!test(path)) {
        const slash = path.indexOf("/");
        if (slash < 0 && path[0] !== "[") return path.startsWith(module);
        path = path.slice(Math.max(slash, 0) + 1);
      }
      return true;
    };
  }
  function pieces(text) {
    return text ? text.split(/(?<!\\),/).map((piece) => piece.replaceAll("\\,", ",")) : [];
  }
  function patternError(text) {
    return pieces(text).some((piece) => /^([^@]*@)?$/.test(piece)) ? "Write NAME, NAME@MODULE or @MODULE, with one comma between patterns" : "";
  }
  function patternList(text) {
    const tests = pieces(text).map((piece) => {
      const [name, ...rest] = piece.split("@");
      const [nameTest, moduleTest] = [glob(name || "*"), moduleGlob(rest.join("@"))];
      return (func) => nameTest(func.name) && (moduleTest(func.origin) || moduleTest(func.file));
    });
    return (func) => tests.some((test) => test(func));
  }
  function compile(text) {
    try {
      return new RegExp(text, "i");
    } catch {
      return void 0;
    }
  }
  function searchedTexts(func) {
    return [func.label, func.place, func.origin.slice(func.origin.lastIndexOf("/") + 1)];
  }
  function search(text, texts) {
    const lower = text.toLowerCase();
    const contains = (part) => part.toLowerCase().includes(lower);
    const expression = /^\[[\w ]+\]$/.test(text) || texts.some(contains) ? void 0 : compile(text);
    return expression ? (part) => expression.test(part) : contains;
  }

  // tree.ts
  var Tree = class {
    size = 1;
    parent;
    key;
    depth;
    firstChild;
    nextSibling;
    /** Most nodes have one child, so only later ones go into the hash table. */
    eldest;
    slots;
    constructor(capacity) {
      this.parent = new Int32Array(capacity);
      this.key = new Int32Array(capacity);
      this.depth = new Int32Array(capacity);
      this.firstChild = new Int32Array(capacity);
      this.nextSibling = new Int32Array(capacity);
      this.eldest = new Int32Array(capacity);
      this.slots = new Int32Array(2 ** Math.ceil(Math.log2(1.25 * capacity)));
    }
    /** Finds or adds it. */
    child(parent, key) {
      const eldest = this.eldest[parent];
      if (!eldest) {
        this.eldest[parent] = this.size;
        return this.add(parent, key);
      }
      if (this.key[eldest] === key) return eldest;
      const mask = this.slots.length - 1;
      const hash = Math.imul(parent ^ Math.imul(key, 2246822507), 2654435761);
      let slot = (hash ^ hash >>> 15) & mask;
      for (; this.slots[slot]; slot = slot + 1 & mask) {
        const node = this.slots[slot];
        if (this.parent[node] === parent && this.key[node] === key) return node;
      }
      this.slots[slot] = this.size;
      return this.add(parent, key);
    }
    add(parent, key) {
      const node = this.size++;
      this.parent[node] = parent;
      this.key[node] = key;
      this.depth[node] = this.depth[parent] + 1;
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
      return node;
    }
    /** Each node's value plus those of all below it. */
    totals(self) {
      const total = self.slice();
      for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
      return total;
    }
    /**
     * Visits the nodes that no ancestor shares a group with, so that a recursion counts once. `groups`
     * is by node, and group 0 is none.
     */
    outermost(groups, visit) {
      const { firstChild, nextSibling, parent } = this;
      let most = 0;
      for (let node = 1; node < this.size; node++) most = Math.max(most, groups[node]);
      const open = new Int32Array(most + 1);
      for (let node = firstChild[0]; node; ) {
        if (groups[node] && !open[groups[node]]) {
          open[groups[node]] = node;
          visit(node);
        }
        let next = firstChild[node];
        for (; node && !next; node = parent[node]) {
          if (open[groups[node]] === node) open[groups[node]] = 0;
          next = nextSibling[node];
        }
        node = next;
      }
    }
  };

  // model.ts
  var LEVELS = ["mixed", "all", "extensions", "leaf", "python", "own"];
  var PLACE_BELOW_PYTHON = 2;
  var PLACE_ABOVE_PYTHON = 4;
  function visiblePlaces(data, level, shown, hide) {
    const hidden = data.functions.map(patternList(hide));
    const scale = 256 ** LEVELS.indexOf(level);
    const { func, visibility } = data.sites;
    return new Uint8Array(func.length).map((_, site) => {
      if (shown[func[site]]) return 255;
      return hidden[func[site]] ? 0 : Math.floor(visibility[site] / scale) % 256;
    });
  }
  function bySite(data, test) {
    const results = data.functions.map(test);
    return new Uint8Array(data.sites.func.length).map(
      (_, site) => Number(results[data.sites.func[site]])
    );
  }
  var View = class {
    constructor(data, flags) {
      this.data = data;
      this.flags = flags;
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
          func
        );
      }
    }
    data;
    flags;
    sites;
    functions;
    /** By stack: its node of `sites`, and whether its own frame is part of that. */
    siteNode;
    isVisible;
    /** By node of `sites`: its node of `functions`. */
    functionNode;
    placeStacks() {
      const { data, sites: tree, siteNode, isVisible } = this;
      const { level, show, hide, focus } = this.flags;
      const { sites, stackCount, traced, collection } = data;
      const { parent, site, abovePython } = data.stacks;
      const isAdded = data.functions.map(patternList([show, focus].filter((text) => text).join(",")));
      const places = visiblePlaces(data, level, isAdded, hide);
      const isFocus = bySite(data, patternList(focus));
      const isRoot = bySite(
        data,
        ({ kind, name }) => kind === "label" || !focus && kind === "gap" && name === "[suspended]"
      );
      const inFocus = new Uint8Array(stackCount).fill(focus ? 0 : 1);
      const isOwnLevel = level === "own";
      const fitsBelow = (node, key) => {
        const caller = tree.key[tree.key[node] === collection ? tree.parent[node] : node];
        return isAdded[sites.func[key]] || Boolean(sites.isOwn[key] || sites.isOwn[caller]);
      };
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
          const shows2 = places[key] >> (place | PLACE_ABOVE_PYTHON) & 1;
          ifAbove[id] = shows2 && (!isOwnLevel || fitsBelow(from, key)) ? tree.child(from, key) : from;
          if (sites.calleePlace[key] & PLACE_BELOW_PYTHON) {
            siteNode[id] = ifAbove[id];
            continue;
          }
        }
        let shows = places[key] >> (place | abovePython[id] * PLACE_ABOVE_PYTHON) & 1;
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
    lineOf(segment) {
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
    nodeOf(segment) {
      return this.functionNode[this.siteNode[this.data.segments.stack[segment]]];
    }
  };
  function figuresOf(map, key) {
    let figures = map.get(key);
    if (!figures) {
      figures = { self: 0, total: 0, calls: 0 };
      map.set(key, figures);
    }
    return figures;
  }
  function gather(values, nodes, sums) {
    for (let i = 1; i < nodes.length; i++) sums[nodes[i]] += values[i];
    sums[0] = 0;
  }
  function sumShown(values, nodes) {
    return values.reduce((sum, value, i) => nodes[i] ? sum + value : sum, 0);
  }
  var Profile = class {
    constructor(view, selection) {
      this.view = view;
      this.selection = selection;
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
          counts.map((count2, stack) => count2 * isVisible[stack]),
          siteNode,
          siteCalls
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
    view;
    selection;
    /** By node of the view's `functions`. */
    self;
    total;
    calls;
    byFunction;
    /** By node of the view's `sites`. */
    siteSelf;
    siteTotal;
    siteCalls;
    mode;
    range;
    /** The tracer's own cost, which no other figure has. */
    overhead = 0;
    suspended = 0;
    /** Counted only in a comparison. */
    samples = 0;
    /** Sums nodes of the view's `functions` by group; group 0 is left out. */
    group(groupOf) {
      const { functions, data } = this.view;
      const groups = new Int32Array(functions.size);
      const sums = new Array(data.functions.length + 1);
      const found = /* @__PURE__ */ new Map();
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
    lines(path, func) {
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
      const lines = /* @__PURE__ */ new Map();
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
  };

  // text.ts
  function printable(text) {
    return text.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\ufffe\uffff]/gu, (character) => {
      const code = character.charCodeAt(0);
      return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
    });
  }
  function clip(text, room) {
    return text.length > room ? `${text.slice(0, room - 1).replace(/\p{Cs}$/u, "")}\u2026` : text;
  }
  function clipMiddle(text, room) {
    const tail = Math.floor(room / 2);
    return text.length > room ? clip(text, room - tail) + text.slice(-tail).replace(/^\p{Cs}/u, "") : text;
  }
  function abbreviate(name) {
    if (!name.includes("::") || name.includes("operator")) return name;
    let depth = 0;
    let short = "";
    for (const character of name) {
      if (character === ">" && depth) depth--;
      if (!depth) short += character === "<" ? "<\u2026" : character;
      if (character === "<") depth++;
    }
    return depth ? name : short;
  }
  function unitOf(ns) {
    if (ns >= 9995e5) return ["s", 1e9];
    if (ns >= 999500) return ["ms", 1e6];
    return ns >= 999.5 ? ["\xB5s", 1e3] : ["ns", 1];
  }
  function duration(ns) {
    const [unit, size] = unitOf(ns);
    const value = ns / size;
    return `${size === 1 || value >= 100 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
  }
  function amount(unit, value) {
    if (unit === "nanoseconds") return duration(value);
    if (unit !== "bytes") return count(value);
    const power = [3, 2, 1].find((n) => value >= 0.9995 * 1e3 ** n) ?? 0;
    const scaled = value / 1e3 ** power;
    const digits = !power || scaled >= 100 ? Math.round(scaled) : scaled.toPrecision(3);
    return `${digits} ${["B", "kB", "MB", "GB"][power]}`;
  }
  function moment(ns, step) {
    const [unit, size] = unitOf(Math.max(ns, step));
    const digits = Math.ceil(Math.log10(size / step) - 1e-9);
    return `${(ns / size).toFixed(Math.max(digits, 0))} ${unit}`;
  }
  function percent(part, whole) {
    return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
  }
  var NUMBERS = new Intl.NumberFormat("en");
  function count(value, noun = "") {
    return NUMBERS.format(value) + (noun && ` ${noun}${value === 1 ? "" : "s"}`);
  }

  // data.ts
  var STATE_MASK = 3;
  var FUSED = 4;
  var WAIT_SHIFT = 7;
  var LEFT_OUT_BY = { cpu: 8, wall: 16, gil: 32, active: 64 };
  function leftOutBy(mode) {
    return LEFT_OUT_BY[mode] ?? 0;
  }
  async function inflate(base64) {
    const text = atob(base64);
    const packed2 = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) packed2[i] = text.charCodeAt(i);
    const stream = new Blob([packed2]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }
  var Varints = class {
    constructor(bytes2, at) {
      this.bytes = bytes2;
      this.at = at;
    }
    bytes;
    at;
    next() {
      let byte = this.bytes[this.at++];
      let value = byte & 127;
      for (let scale = 128; byte >= 128; scale *= 128) {
        byte = this.bytes[this.at++];
        value += (byte & 127) * scale;
      }
      return value;
    }
    signed() {
      const code = this.next();
      return code % 2 ? -(code + 1) / 2 : code / 2;
    }
  };
  function readSites(rows) {
    const column = (index) => rows.map((row) => row[index]);
    return {
      func: new Int32Array(column(0)),
      file: new Int32Array(column(1)),
      line: new Int32Array(column(2)),
      visibility: new Float64Array(column(3)),
      calleePlace: new Uint8Array(column(4)),
      isOwn: new Uint8Array(column(5))
    };
  }
  function readStacks(count2, input) {
    const stacks = {
      parent: new Int32Array(count2),
      site: new Int32Array(count2),
      abovePython: new Uint8Array(count2)
    };
    for (let id = 1; id < count2; id++) {
      stacks.parent[id] = id - input.next();
      const key = input.next();
      stacks.site[id] = key >> 1;
      stacks.abovePython[id] = key & 1;
    }
    return stacks;
  }
  function readSegments(tables, input) {
    const count2 = tables.segmentCount;
    const [start2, duration2, weight] = [0, 1, 2].map(() => new Float64Array(count2));
    const [stack, status] = [0, 1].map(() => new Int32Array(count2));
    const calls = new Int32Array(tables.traced ? count2 : 0);
    const time = tables.traced ? start2 : new Float64Array(count2);
    for (let i = 0; i < count2; i++) start2[i] = input.signed();
    for (let i = 0, end = 0; i < count2; i++) {
      duration2[i] = input.next();
      start2[i] += end;
      end = start2[i] + duration2[i];
    }
    for (let i = 0; i < count2; i++) {
      const code = input.signed();
      weight[i] = code && duration2[i] + code - (code > 0 ? 1 : 0);
    }
    if (tables.traced) for (let i = 0; i < count2; i++) calls[i] = input.signed();
    else for (let i = 0; i < count2; i++) time[i] = start2[i] + input.signed();
    let overhang = 0;
    const ofThreads = tables.traced ? 0 : tables.threads.at(-1)?.end ?? 0;
    for (let i = 0; i < ofThreads; i++)
      overhang = Math.max(overhang, time[i] + weight[i] - start2[i] - duration2[i]);
    for (let i = 0; i < count2; i++) stack[i] = input.next();
    for (let i = 0; i < count2; i++) status[i] = input.next();
    tables.threads.forEach((thread, index) => {
      thread.begin = tables.threads[index - 1]?.end ?? 0;
    });
    return { start: start2, duration: duration2, stack, status, calls, time, weight, overhang };
  }
  function isWhole(data, range) {
    return range.from <= data.whole.from && range.to >= data.whole.to;
  }
  async function loadData(base64) {
    const bytes2 = await inflate(base64);
    const split = bytes2.indexOf(10);
    const tables = JSON.parse(new TextDecoder().decode(bytes2.subarray(0, split)));
    const input = new Varints(bytes2, split + 1);
    const stacks = readStacks(tables.stackCount, input);
    const segments = readSegments(tables, input);
    for (const func of tables.functions) {
      func.label = printable(func.name);
      func.place = printable(func.place) + (func.file && func.line ? `:${func.line}` : "");
    }
    const threads = tables.threads.filter((thread) => thread.begin < thread.end);
    const whole = { from: tables.segmentCount ? Number.POSITIVE_INFINITY : 0, to: 0 };
    for (const { begin, end, process } of threads) {
      const { memory } = tables.processes[process];
      const [last, until] = [memory.at(-1), segments.start[end - 1] + segments.duration[end - 1]];
      if (tables.timed && last && last[0] < until) memory.push([until, last[1]]);
      whole.from = Math.min(whole.from, segments.start[begin], segments.time[begin]);
      whole.to = Math.max(
        whole.to,
        segments.start[end - 1] + segments.duration[end - 1],
        segments.time[end - 1] + 1
      );
    }
    const suspendedIn = /* @__PURE__ */ new Set();
    for (let i = threads.at(-1)?.end ?? 0; i < tables.segmentCount; i++) {
      suspendedIn.add(segments.status[i] >> WAIT_SHIFT);
      whole.from = Math.min(whole.from, segments.time[i]);
      whole.to = Math.max(whole.to, segments.time[i] + 1);
    }
    whole.to = Math.max(whole.to, whole.from + 1);
    const sites = readSites(tables.siteRows);
    return { ...tables, sites, threads, stacks, segments, suspendedIn, whole };
  }
  function segmentAt(data, thread, time) {
    const { start: start2, duration: duration2 } = data.segments;
    let [low, high] = [thread.begin, thread.end];
    while (low < high) {
      const middle = low + high >>> 1;
      if (start2[middle] + duration2[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
  function processLabel({ host, rank, pid }) {
    return [printable(host), rank ? `rank ${rank - 1}` : "", `process ${pid}`].filter((part) => part).join(", ");
  }
  function sitePlace(data, site) {
    const [file, line] = [data.sites.file[site], data.sites.line[site]];
    const { place, file: own } = data.functions[data.sites.func[site]];
    if (!line) return place;
    return `${data.files[file] === own ? place.replace(/:\d+$/, "") : printable(data.files[file])}:${line}`;
  }
  function threadLabel(thread) {
    return `${printable(thread.name) || "thread"} ${thread.tid}`;
  }

  // selection.ts
  var Selection = class {
    constructor(data, mode, range, scope = data) {
      this.data = data;
      this.mode = mode;
      this.range = range;
      this.scope = scope;
      [this.amounts, this.counts, this.overheads, this.suspended] = [0, 1, 2, 3].map(
        () => new Float64Array(data.stackCount)
      );
      for (const thread of scope.threads)
        this.running.set(thread, data.traced ? this.addCalls(thread) : this.addSamples(thread));
      this.addSuspended();
    }
    data;
    mode;
    range;
    scope;
    amounts;
    /** Of samples, or of the calls that reach into the range. */
    counts;
    /** The tracer's own cost, which the amounts leave out. */
    overheads;
    /** Each thread's time on a CPU, or in calls, whatever the mode. */
    running = /* @__PURE__ */ new Map();
    /** By stack, the part of the amounts that is the time of suspended tasks and greenlets. */
    suspended;
    get isWhole() {
      return isWhole(this.data, this.range) && this.scope === this.data;
    }
    /** As in view.c, a running sample is an instant, and a wait is cut to the range. */
    addSamples(thread) {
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
    addSuspended() {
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
    addCalls(thread) {
      let running = 0;
      const { data, amounts, counts, overheads } = this;
      const { from, to } = this.range;
      const { start: start2, duration: duration2, weight, stack, calls } = data.segments;
      const { end } = thread;
      let i = segmentAt(data, thread, from);
      while (i < end && start2[i] < from && start2[i] + duration2[i] <= from) i++;
      if (i < end && start2[i] <= from) this.addCallsUnderWay(thread, i);
      for (; i < end && start2[i] < to; i++) {
        const until = start2[i] + duration2[i];
        const whole = Math.min(until, to) - Math.max(start2[i], from);
        const part = Math.max(Math.min(until, to) - Math.max(until - weight[i], from), 0);
        amounts[stack[i]] += part;
        overheads[stack[i]] += whole - part;
        running += part;
        if (start2[i] >= from) counts[stack[i]] += calls[i];
      }
      return running;
    }
    /** As in `report`, a call counts if it reaches into the range, unless it began unseen. */
    addCallsUnderWay(thread, first) {
      const { start: start2, stack, calls } = this.data.segments;
      const { parent } = this.data.stacks;
      const isInside = start2[first] >= this.range.from;
      let open = isInside && calls[first] ? parent[stack[first]] : stack[first];
      for (let i = isInside ? first - 1 : first; open && i >= thread.begin; i--) {
        while (stack[i] < open) open = parent[open];
        if (stack[i] !== open || !calls[i]) continue;
        this.counts[open]++;
        open = parent[open];
      }
    }
  };

  // comparison.ts
  var NOISE_LIMIT = 3;
  var OtherCapture = class {
    constructor(shown, data) {
      this.data = data;
      const byKey = new Map(shown.functions.map(({ key }, id) => [key, id]));
      this.shownFunction = data.functions.map(
        (func) => byKey.get(func.key) ?? shown.functions.push(func) - 1
      );
    }
    data;
    /** By its function. Those that only it has are added to the shown capture's. */
    shownFunction;
    last;
    /** A part of one run has no counterpart in the other, so only the whole is compared. */
    compare(shown) {
      const { view, mode, selection } = shown;
      if (!selection.isWhole) return void 0;
      const { data } = this;
      if (this.last?.shown === view && this.last.profile.mode === mode)
        return new Comparison(shown, this.last.profile, this.shownFunction);
      const profile = new Profile(new View(data, view.flags), new Selection(data, mode, data.whole));
      this.last = { shown: view, profile };
      return new Comparison(shown, profile, this.shownFunction);
    }
  };
  function sampleWeight({ view, mode, total, samples }, part) {
    const { sampling, timed, resolution } = view.data;
    if (sampling.coarsest) return Math.min(sampling.coarsest, sampling.variance / Math.max(part, 1));
    const isCounted = timed && samples && !resolution && (mode === "cpu" || mode === "gil");
    return Math.max(sampling.period, isCounted ? total[0] / samples : 0);
  }
  var Comparison = class {
    constructor(shown, other, shownFunction) {
      this.other = other;
      this.shownFunction = shownFunction;
      const { side } = shown.view.data;
      this.showsBefore = side?.isBefore ?? false;
      [this.before, this.after] = this.showsBefore ? [shown, other] : [other, shown];
      const [before, after] = [this.before.total[0], this.after.total[0]];
      this.scale = side?.normalizes && before ? after / before : 1;
      for (const [func, figures] of other.byFunction)
        this.byFunction.set(shownFunction[func], figures);
    }
    other;
    shownFunction;
    /** The other capture's figures, by the shown one's functions. */
    byFunction = /* @__PURE__ */ new Map();
    showsBefore;
    before;
    after;
    scale;
    change(shown, other) {
      const [base, after] = this.showsBefore ? [shown, other] : [other, shown];
      const scaled = base * this.scale;
      const variance = scaled * sampleWeight(this.after, after) + after * sampleWeight(this.before, base) * this.scale;
      const before = Math.round(scaled);
      const size = after - before;
      return { before, after, size, isNoise: Math.abs(size) <= NOISE_LIMIT * Math.sqrt(variance) };
    }
  };
  function changeText(unit, { size, isNoise }) {
    return size ? `${isNoise ? "~ " : ""}${size > 0 ? "+" : "\u2212"}${amount(unit, Math.abs(size))}` : "";
  }
  function describeChange(unit, change) {
    const { before, after, size, isNoise } = change;
    const share = before && size ? ` (${size > 0 ? "+" : ""}${percent(size, before)})` : "";
    const noise = isNoise && size ? ", which is within sampling noise" : "";
    return `${amount(unit, before)} before and ${amount(unit, after)} after${share}${noise}`;
  }
  function changeColour({ before, size, isNoise }) {
    if (isNoise) return "same";
    const degree = Math.abs(size) >= before / 4 ? "much-" : "";
    return degree + (size > 0 ? "more" : "less");
  }

  // dom.ts
  function byId(id) {
    return document.getElementById(id);
  }
  function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
  }
  function swatch(colour) {
    const made = element("span", "swatch");
    made.style.background = `var(--${colour})`;
    made.title = colour;
    return made;
  }
  function shortName({ label, short }) {
    if (short) return printable(short);
    return label.length > 60 ? abbreviate(label) : label;
  }
  function functionLabel(func, name = func.label) {
    return [swatch(func.kind), element("span", "", name), element("span", "dim", func.place)];
  }
  function actsAsRow(row, act) {
    row.tabIndex = -1;
    row.addEventListener("mousedown", (event) => {
      if (event.button === 0) act(event);
    });
    row.addEventListener("keydown", (event) => {
      if (event.key === "Enter") act(event);
      if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
      event.preventDefault();
      (event.key === "ArrowUp" ? row.previousSibling : row.nextSibling)?.focus();
    });
  }
  var Tabs = class {
    constructor(ids) {
      this.ids = ids;
      for (const id of ids) byId(`${id}-tab`).addEventListener("click", () => this.set(id));
    }
    ids;
    get() {
      return this.ids.find((id) => !byId(id).hidden) ?? "";
    }
    set(shown) {
      for (const id of this.ids.includes(shown) ? this.ids : []) {
        byId(id).hidden = id !== shown;
        byId(`${id}-tab`).ariaPressed = String(id === shown);
      }
    }
  };
  function showTooltip(event, lines) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.textContent = lines.filter((line) => line).map((line) => clip(line, 2e3)).join("\n");
    const fit = (at, size, room) => Math.max(at + 14 + size > room ? at - size - 8 : at + 14, 0);
    tooltip.style.left = "0";
    tooltip.style.left = `${fit(event.clientX, tooltip.offsetWidth, innerWidth)}px`;
    tooltip.style.top = `${fit(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
  }

  // events.ts
  function offCpuState(event) {
    return event[3].preempted === "true" ? 3 : 1;
  }
  function hasBar([name, , , fields]) {
    return name !== "schedule" && !(name === "exit" && fields.exit_status === "0");
  }
  function eventColour(name) {
    if (name === "gc") return "gc";
    return ["stall", "exit", "crash"].includes(name) ? "trouble" : "event";
  }
  function taskName(fields) {
    const parts = [fields.task, fields.function].filter((part) => part);
    return parts.length === 2 ? `${parts[0]} (${parts[1]})` : parts[0] ?? "a callback";
  }
  function eventLabel([name, , , fields]) {
    if (name === "stall") return printable(`stall: ${taskName(fields)}`);
    if (name.startsWith("task_")) return printable(taskName(fields));
    if (name === "gc" && fields.generation) return printable(`generation ${fields.generation}`);
    return printable(fields.label ?? fields.module ?? fields.type ?? fields.event ?? name);
  }
  function sentence(event) {
    const [name, , length, fields] = event;
    const [time, label] = [duration(length), eventLabel(event)];
    const part = (key, what) => Number(fields[key]) ? `, ${duration(Number(fields[key]))} of it ${what}` : "";
    const parts = part("cpu_ns", "on a CPU") + part("ready_ns", "waiting for a CPU");
    switch (name) {
      case "stall":
        return `${taskName(fields)} stalled the event loop for ${time}${parts}`;
      case "task_step":
        return `${label} ran for ${time}${parts}`;
      case "task_wait":
        return `${label} was suspended for ${time}`;
      case "gc":
        return `A garbage collection${fields.generation ? ` of ${label}` : ""} took ${fields.estimated === "true" ? "about " : ""}${time}` + (fields.collected ? ` and freed ${fields.collected} objects` : "");
      case "import":
        return `Importing ${label} ${fields.found === "false" ? "failed after" : "took"} ${time}`;
      case "exit":
        return fields.signal ? `The process was killed by ${fields.signal}${fields.out_of_memory === "true" ? ": out of memory" : ""}` : `The process exited with status ${fields.exit_status}`;
      case "exception":
        return `${label} was raised`;
      case "schedule":
        return `${offCpuState(event) === 3 ? "Waited for a CPU" : "Blocked"} for ${time}`;
      default: {
        const rest = Object.entries(fields).filter(([key]) => key !== "label");
        return `${name}${fields.label ? ` ${label}` : ""}${length ? ` took ${time}` : ""}` + rest.map(([key, value]) => `, ${key}=${value}`).join("");
      }
    }
  }
  function describeEvent(data, event) {
    const func = data.sites.func[event[4]];
    const { awaited_by: waiter } = event[3];
    return [
      printable(sentence(event)),
      func ? `in ${data.functions[func].label}, at ${sitePlace(data, event[4])}` : "",
      waiter ? `awaited by ${printable(waiter)}` : ""
    ];
  }
  var MOST_ROWS = 12;
  var STRIP_TITLES = /* @__PURE__ */ new Map([
    ["stall", "event loop"],
    ["task_step", "event loop"],
    ["task_wait", "suspended tasks"]
  ]);
  function makeStrips(events) {
    const kinds = /* @__PURE__ */ new Map();
    for (const event of events.toSorted((a, b) => a[1] - b[1] || b[2] - a[2])) {
      const [name, start2, length] = event;
      const kind = STRIP_TITLES.get(name) ?? name;
      const rows = kinds.get(kind) ?? [];
      kinds.set(kind, rows);
      const most = kind === "span" ? MOST_ROWS : 1;
      let row = rows.find(({ end }) => end <= start2) ?? rows[most - 1];
      if (!row) {
        row = { events: [], end: start2 };
        rows.push(row);
      }
      row.events.push(event);
      row.end = Math.max(row.end, start2 + length);
    }
    return [...kinds].flatMap(
      ([kind, rows]) => rows.map((row, index) => ({ title: index ? "" : printable(kind), events: row.events }))
    );
  }

  // holders.ts
  function holding(data, holder, site) {
    const func = data.functions[data.sites.func[site]];
    return `while ${holder} held it${site ? ` in ${func.label}, at ${sitePlace(data, site)}` : ""}`;
  }
  function describeGilHolder(view, waiter, time) {
    const { data } = view;
    const { start: start2, status } = data.segments;
    for (const thread of data.threads) {
      const i = segmentAt(data, thread, time);
      if (thread.process !== waiter.process || thread === waiter || i === thread.end) continue;
      if (start2[i] > time || status[i] & leftOutBy("gil")) continue;
      return holding(data, threadLabel(thread), view.lineOf(i));
    }
    return "";
  }
  function describeLockHolder(data, waiter, wait, time) {
    let nearest;
    for (const sighting of data.holders) {
      const [thread, at] = sighting;
      if (thread !== waiter.id || at < wait.from || at > wait.to) continue;
      if (!nearest || Math.abs(at - time) < Math.abs(nearest[1] - time)) nearest = sighting;
    }
    if (!nearest) return "";
    const [, , name, pid, tid, site] = nearest;
    const isOutside = pid !== data.processes[waiter.process].pid;
    const holder = tid ? `${printable(name) || "thread"} ${tid}${isOutside ? ` of process ${pid}` : ""}` : `process ${pid}${name && ` (${printable(name)})`}`;
    return holding(data, holder, site);
  }

  // lane.ts
  var LABELS_WIDTH = 230;
  var NAME_ROOM = 21;
  var STATES = [
    { name: "running", colour: "running" },
    { name: "blocked", colour: "blocked" },
    { name: "waiting for the GIL", colour: "gil" },
    { name: "waiting for a CPU", colour: "ready" }
  ];
  var GIL_WAIT = 2;
  var STATES_HEIGHT = 18;
  var EVENTS_HEIGHT = 15;
  var STACK_ROW = 16;
  var Scale = class {
    constructor(range, width) {
      this.range = range;
      this.pixels = Math.max(width - LABELS_WIDTH - 6, 1);
      this.nsPerPixel = (range.to - range.from) / this.pixels;
    }
    range;
    pixels;
    nsPerPixel;
    x(time) {
      return LABELS_WIDTH + Math.min(Math.max((time - this.range.from) / this.nsPerPixel, 0), this.pixels);
    }
    /** Adds `sign` times the part of each pixel that a stretch of time covers. */
    spread(shares, start2, length, sign) {
      const from = (start2 - this.range.from) / this.nsPerPixel;
      const width = length / this.nsPerPixel;
      if (from >= 0 && from + width <= (from | 0) + 1) {
        shares[from | 0] += sign * width;
        return;
      }
      const end = this.x(start2 + length) - LABELS_WIDTH;
      for (let x = this.x(start2) - LABELS_WIDTH; x < end; x = Math.floor(x) + 1) {
        shares[Math.floor(x)] += sign * (Math.min(Math.floor(x) + 1, end) - x);
      }
    }
    time(x) {
      return this.range.from + Math.min(Math.max(x - LABELS_WIDTH, 0), this.pixels) * this.nsPerPixel;
    }
  };
  var Lane = class {
    constructor(data, thread) {
      this.data = data;
      this.thread = thread;
      this.offCpu = thread.events.filter(([name]) => name === "schedule");
      this.strips = makeStrips(thread.events.filter(hasBar));
    }
    data;
    thread;
    isOpen = false;
    /** A trace has its time off the CPU as events. */
    offCpu;
    strips;
    stacks;
    drawn;
    deepest;
    get stacksTop() {
      return STATES_HEIGHT + this.strips.length * EVENTS_HEIGHT;
    }
    height(view) {
      if (!this.isOpen) return this.stacksTop;
      if (this.deepest?.view !== view) {
        let depth = 0;
        this.stacks ??= new Set(
          this.data.segments.stack.subarray(this.thread.begin, this.thread.end)
        );
        for (const stack of this.stacks)
          depth = Math.max(depth, view.sites.depth[view.siteNode[stack]]);
        this.deepest = { view, depth };
      }
      return this.stacksTop + this.deepest.depth * STACK_ROW + 4;
    }
    draw(chart, scale, profile, emphasis, top) {
      chart.text(
        "text",
        `${this.isOpen ? "\u25BE" : "\u25B8"} ${clipMiddle(threadLabel(this.thread), NAME_ROOM)}`,
        8,
        top + STATES_HEIGHT / 2,
        LABELS_WIDTH - 64
      );
      const busy = duration(profile.selection.running.get(this.thread) ?? 0).padStart(7);
      chart.text("dim", busy, LABELS_WIDTH - 54, top + STATES_HEIGHT / 2, 50);
      this.drawStates(chart, scale, top + 2);
      let y = top + STATES_HEIGHT;
      for (const { title, events } of this.strips) {
        chart.text("dim", title, 36, y + EVENTS_HEIGHT / 2 - 1, LABELS_WIDTH - 40);
        this.drawEvents(chart, scale, emphasis, events, y);
        y += EVENTS_HEIGHT;
      }
      if (!this.isOpen) return;
      this.drawStacks(chart, scale, profile, emphasis, y);
      this.veil(chart, scale, profile, y, top + this.height(profile.view));
    }
    /** Suspended tasks overlap, so they are faint and add up. Of nested events, the outer is labelled. */
    drawEvents(chart, scale, emphasis, events, y) {
      const labels = [];
      let labelledTo = 0;
      events.forEach((event, index) => {
        const [name, start2, length] = event;
        if (start2 > scale.range.to || start2 + length < scale.range.from) return;
        const [from, to] = [scale.x(start2), scale.x(start2 + length)];
        const matches = emphasis.test?.(eventLabel(event));
        const isFaint = name === "task_wait" && !matches;
        chart.context.globalAlpha = isFaint ? 0.15 : 1;
        const colour = isFaint ? "dim" : eventColour(name);
        chart.fill(
          matches ? "match" : colour,
          from,
          y + 1,
          Math.max(to - from - 1, length ? 1 : 2),
          EVENTS_HEIGHT - 2
        );
        const end = length ? to : scale.x(events[index + 1]?.[1] ?? Infinity);
        if (isFaint || from < labelledTo || end - from < 26) return;
        const inside = matches ? "match-label" : "frame-text";
        labels.push([length ? inside : "text", eventLabel(event), from + 4, end - from - 7]);
        labelledTo = end;
      });
      chart.context.globalAlpha = 1;
      for (const [colour, text, x, room] of labels)
        chart.text(colour, text, x, y + EVENTS_HEIGHT / 2, room);
    }
    /** For each value of the bits `mask` of a status, the share of each pixel's time that has it. */
    shares(scale, mask) {
      const key = `${scale.range.from} ${scale.range.to} ${scale.pixels}`;
      if (this.drawn?.key !== key) this.drawn = { key, shares: /* @__PURE__ */ new Map() };
      const shares = this.drawn.shares.get(mask) ?? this.findShares(scale, mask);
      this.drawn.shares.set(mask, shares);
      return shares;
    }
    findShares(scale, mask) {
      const shares = Array.from(
        { length: mask + 1 },
        (_, bits) => new Float64Array(bits & ~mask ? 0 : scale.pixels + 1)
      );
      const { start: start2, duration: length, status } = this.data.segments;
      const { end } = this.thread;
      const { to } = scale.range;
      for (let i = segmentAt(this.data, this.thread, scale.range.from); i < end && start2[i] < to; ) {
        const from = start2[i];
        const bits = status[i] & mask;
        let until = from + length[i++];
        while (i < end && start2[i] === until && until < to && (status[i] & mask) === bits)
          until += length[i++];
        scale.spread(shares[bits], from, until - from, 1);
      }
      for (const event of this.data.traced && mask === STATE_MASK ? this.offCpu : []) {
        scale.spread(shares[0], event[1], event[2], -1);
        scale.spread(shares[offCpuState(event)], event[1], event[2], 1);
      }
      return shares;
    }
    /** Stacks fade where the mode leaves their time out, and are striped where fusing can be seen. */
    veil(chart, scale, profile, top, bottom) {
      const cover = (bit, every, alpha) => this.shares(scale, bit)[bit].forEach((share, x) => {
        chart.context.globalAlpha = alpha * Math.min(share, 1);
        if (share && x % every === 0) chart.fill("veil", LABELS_WIDTH + x, top, 1, bottom - top);
      });
      chart.context.globalCompositeOperation = "source-atop";
      if (!this.data.traced && profile.mode !== "wall") cover(leftOutBy(profile.mode), 1, 0.45);
      if (this.data.resolution > scale.nsPerPixel) cover(FUSED, 4, 0.6);
      chart.context.globalAlpha = 1;
      chart.context.globalCompositeOperation = "source-over";
    }
    /** Each pixel's height is shared out as its time is, so that nothing brief is lost or overdrawn. */
    drawStates(chart, scale, top) {
      const shares = this.shares(scale, STATE_MASK);
      const height = STATES_HEIGHT - 4;
      const base = new Float64Array(scale.pixels).fill(top + height);
      for (const state of [0, 3, 2, 1]) {
        for (let x = 0; x < scale.pixels; x++) {
          const part = Math.max(shares[state][x], 0) * height;
          base[x] -= part;
          if (part) chart.fill(STATES[state].colour, LABELS_WIDTH + x, base[x], 1, part);
        }
      }
    }
    /** The segment that covers `time`, or -1. */
    covering(time) {
      const i = segmentAt(this.data, this.thread, time);
      return i < this.thread.end && this.data.segments.start[i] <= time ? i : -1;
    }
    /** Frames too brief for a box of their own show as a paler pixel. */
    drawStacks(chart, scale, profile, emphasis, top) {
      const { key, parent, depth } = profile.view.functions;
      const { start: start2, duration: length } = this.data.segments;
      const openedAt = [];
      const drawnTo = [];
      let [open, end, last] = [0, 0, 0];
      const close = (node) => {
        const level = depth[node];
        const to = scale.x(end);
        const from = openedAt[level];
        const y = top + (level - 1) * STACK_ROW;
        if (y > chart.bottom || y + STACK_ROW < chart.top) return;
        const func = this.data.functions[key[node]];
        if (to - from >= 1) {
          const asks = this.data.traced && this.data.resolution > scale.nsPerPixel && to - from > 30;
          const frame = asks ? this.frameOf(profile, last, level) : void 0;
          const suffix = frame?.isFused && frame.calls > 1 ? ` \xD7${count(frame.calls)}` : "";
          chart.box(func, key[node], emphasis, from, y, to - from, { height: STACK_ROW, suffix });
        } else if (to > (drawnTo[level] ?? 0)) {
          drawnTo[level] = Math.floor(to) + 1;
          chart.context.globalAlpha = 0.6;
          chart.fill(
            emphasis.matches?.[key[node]] ? "match" : func.kind,
            Math.floor(to),
            y,
            1,
            STACK_ROW - 1
          );
          chart.context.globalAlpha = 1;
        }
      };
      const moveTo = (next) => {
        let shared = next;
        while (open !== shared) {
          if (shared > open) {
            shared = parent[shared];
          } else {
            close(open);
            open = parent[open];
          }
        }
        for (let node = next; node !== shared; node = parent[node])
          openedAt[depth[node]] = scale.x(end);
        open = next;
      };
      for (let i = segmentAt(this.data, this.thread, scale.range.from); i < this.thread.end && start2[i] < scale.range.to; i++) {
        if (start2[i] - end > (this.data.traced ? 0 : 3 * scale.nsPerPixel)) moveTo(0);
        end = start2[i];
        moveTo(profile.view.nodeOf(i));
        last = i;
        const limit = this.data.traced ? -Infinity : end + scale.nsPerPixel / 2;
        if (start2[i + 1] < limit) i = Math.max(segmentAt(this.data, this.thread, limit) - 1, i);
        end = start2[i] + length[i];
      }
      moveTo(0);
    }
    ancestor(profile, segment, level) {
      const { parent, depth } = profile.view.functions;
      let node = segment < 0 ? 0 : profile.view.nodeOf(segment);
      while (depth[node] > level) node = parent[node];
      return depth[node] === level ? node : 0;
    }
    /** The frame at a point, with `y` from the top of the lane, and how long it stays on the stack. */
    frameAt(profile, time, y) {
      const level = Math.floor((y - this.stacksTop) / STACK_ROW) + 1;
      return level > 0 ? this.frameOf(profile, this.covering(time), level) : void 0;
    }
    /** The first and last of the touching segments around one that are all alike. */
    run(segment, isAlike) {
      const { start: start2, duration: length } = this.data.segments;
      const touches = (i) => start2[i] + length[i] === start2[i + 1];
      let [first, last] = [segment, segment];
      while (first > this.thread.begin && touches(first - 1) && isAlike(first - 1)) first--;
      while (last + 1 < this.thread.end && touches(last) && isAlike(last + 1)) last++;
      return [first, last, { from: start2[first], to: start2[last] + length[last] }];
    }
    frameOf(profile, segment, level) {
      const { view } = profile;
      const node = this.ancestor(profile, segment, level);
      if (!node) return void 0;
      const [first, last, range] = this.run(
        segment,
        (other) => this.ancestor(profile, other, level) === node
      );
      const { stack, status, calls, duration: length, weight } = this.data.segments;
      const frame = { func: view.functions.key[node], range, calls: 0, overhead: 0, isFused: false };
      for (let i = first; this.data.traced && i <= last; i++) {
        frame.overhead += length[i] - weight[i];
        if (view.nodeOf(i) === node && view.isVisible[stack[i]]) frame.calls += calls[i];
      }
      frame.isFused = Boolean((status[first] | status[last]) & FUSED) && range.to - range.from <= 2 * this.data.resolution;
      return frame;
    }
    eventAt(scale, time, y) {
      const isState = y < STATES_HEIGHT;
      const events = isState ? this.offCpu : this.strips[Math.floor((y - STATES_HEIGHT) / EVENTS_HEIGHT)]?.events;
      const near = (slack) => events?.findLast(
        ([, start2, length]) => start2 - slack <= time && time <= start2 + length + slack
      );
      return near(0) ?? (isState ? void 0 : near(3 * scale.nsPerPixel));
    }
    /** The event, or the stretch in one state, at a point above the stacks. */
    happeningAt(profile, scale, time, y) {
      const event = this.eventAt(scale, time, y);
      if (event)
        return {
          range: { from: event[1], to: event[1] + event[2] },
          site: event[4],
          lines: describeEvent(this.data, event)
        };
      const segment = this.covering(time);
      if (y >= STATES_HEIGHT || segment < 0) return void 0;
      const { data, thread } = this;
      const { status, stack } = data.segments;
      const state = status[segment] & STATE_MASK;
      const [, , range] = this.run(
        segment,
        (other) => status[other] === status[segment] && (!state || stack[other] === stack[segment])
      );
      const [syscall, subject] = data.waits[(status[segment] >> WAIT_SHIFT) - 1] ?? ["", ""];
      const name = data.traced ? "in calls" : STATES[state].name;
      const what = `${name}${syscall && ` in ${syscall}`}${subject && ` on ${subject}`}`;
      const site = profile.view.lineOf(segment);
      const func = data.functions[data.sites.func[site]];
      const lines = [
        `${printable(what)} for ${duration(range.to - range.from)}`,
        `${func.label}  ${sitePlace(data, site)}`,
        state === GIL_WAIT ? describeGilHolder(profile.view, thread, time) : describeLockHolder(data, thread, range, time)
      ];
      return { range, site: state ? site : 0, lines };
    }
    describe(profile, scale, time, y) {
      if (y < this.stacksTop) return this.happeningAt(profile, scale, time, y)?.lines;
      const frame = this.frameAt(profile, time, y);
      if (!frame) return void 0;
      const func = this.data.functions[frame.func];
      const length = duration(frame.range.to - frame.range.from);
      const parts = frame.calls ? count(frame.calls, "call") : "pieces";
      return [
        func.label,
        frame.isFused ? `${length} in ${parts}, fused from within ${duration(2 * this.data.resolution)}` : length,
        frame.overhead ? `of which tracing itself took about ${duration(frame.overhead)}` : "",
        `${func.kind}  ${func.place}`
      ];
    }
  };

  // controls.ts
  var KINDS = ["python", "interpreter", "native", "jit", "kernel", "gap", "label"];
  var control = (id) => byId(id);
  function legend(id, entries) {
    byId(id).append(...entries.map(({ name, colour }) => element("span", "", swatch(colour), name)));
  }
  function showLegends(data) {
    const sites = new Set(data.stacks.site.subarray(1));
    const used = new Set(Array.from(sites, (site) => data.functions[data.sites.func[site]].kind));
    legend(
      "kinds",
      KINDS.filter((kind) => used.has(kind)).map((kind) => ({ name: kind, colour: kind }))
    );
    if (!data.timed) return;
    const ofThreads = data.segments.status.subarray(0, data.threads.at(-1)?.end ?? 0);
    let states = data.traced ? 1 : ofThreads.reduce((bits, status) => bits | 1 << (status & STATE_MASK), 0);
    for (const event of data.traced ? data.threads.flatMap((thread) => thread.events) : []) {
      if (event[0] === "schedule") states |= 1 << offCpuState(event);
    }
    if (data.traced && states === 1) legend("states", [{ ...STATES[0], name: "in a call" }]);
    else
      legend(
        "states",
        STATES.filter((_, state) => states & 1 << state)
      );
    if (data.threads.some(({ events }) => events.some(([name]) => name === "stall")))
      legend("states", [{ name: "event loop stalled", colour: "trouble" }]);
  }
  function showSides(data, other) {
    byId("side-label").hidden = !other;
    const sides = [data.side, other?.side].flatMap((side) => side ?? []);
    for (const { name, isBefore } of sides.sort((a, b) => Number(a.isBefore) - Number(b.isBefore))) {
      const value = isBefore ? "before" : "after";
      byId("side").append(new Option(`${value}: ${printable(name)}`, value));
    }
    legend("changes", [
      { name: "grew", colour: "much-more" },
      { name: "shrank", colour: "much-less" },
      { name: "same, or within noise", colour: "same" }
    ]);
  }
  function showThreadChoices(data) {
    const groups = /* @__PURE__ */ new Map();
    const processes = /* @__PURE__ */ new Set([...data.threads.map(({ process }) => process), ...data.suspendedIn]);
    for (const process of processes.size > 1 ? processes : []) {
      const label = processLabel(data.processes[process]);
      const group = element("optgroup", "", new Option(`all of ${label}`, `p${process}`));
      group.label = label;
      groups.set(process, byId("thread").appendChild(group));
    }
    data.threads.forEach((thread, index) => {
      (groups.get(thread.process) ?? byId("thread")).append(
        new Option(threadLabel(thread), String(index))
      );
    });
  }
  function showFixedParts(data, other) {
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
      ...data.measures.map((name, index) => new Option(printable(name), String(index)))
    );
    byId("measure-label").hidden = data.measures.length < 2;
    byId("mode-label").hidden = data.traced || !data.timed;
    showSides(data, other);
    document.body.classList.toggle("untimed", !data.timed);
    byId("timeline-panel").hidden = !data.timed && !data.processes.some(({ memory }) => memory.length);
    for (const id of ["level", "mode", "show", "hide", "focus"])
      control(id).value = data[id];
    showThreadChoices(data);
    showLegends(data);
    for (const button of Array.from(document.querySelectorAll(".enlarge"))) {
      button.addEventListener("click", () => {
        button.ariaPressed = String(button.closest("section")?.classList.toggle("enlarged"));
      });
    }
  }

  // table.ts
  var TITLES = {
    self: "Self",
    selfChange: "Change",
    total: "Total",
    totalChange: "Change",
    calls: "Calls",
    longest: "Longest",
    name: "Function"
  };
  function compareBy(column, a, b) {
    const [left, right] = [a[column] ?? 0, b[column] ?? 0];
    if (typeof left === "number" || typeof right === "number") return Number(right) - Number(left);
    return Number(left.isNoise) - Number(right.isNoise) || Math.abs(right.size) - Math.abs(left.size);
  }
  function changeCell(unit, change) {
    const cell = element("td", `change ${changeColour(change)}`, changeText(unit, change));
    cell.title = `${change.size} ${unit === "nanoseconds" ? "ns" : unit}: ${describeChange(unit, change)}`;
    return cell;
  }
  function amountCell(unit, value, all) {
    const cell = element("td", "share");
    if (value) cell.append(amount(unit, value), element("span", "dim", percent(value, all)));
    cell.style.setProperty("--share", percent(value, all));
    cell.title = `${value} ${unit === "nanoseconds" ? "ns" : unit}`;
    return cell;
  }
  var FunctionTable = class {
    constructor(table, data, actions) {
      this.data = data;
      this.actions = actions;
      this.order = data.side ? "selfChange" : "self";
      for (const [column, text] of Object.entries(TITLES)) {
        if ((column === "calls" || column === "longest") && !data.traced) continue;
        const button = element("button", "", text);
        button.addEventListener("click", () => {
          this.reversed = column === this.order && !this.reversed;
          this.order = column;
          this.render();
        });
        this.headings.set(column, element("th", column === "name" ? "name" : "", button));
      }
      table.append(element("thead", "", element("tr", "", ...this.headings.values())), this.body);
    }
    data;
    actions;
    body = element("tbody", "");
    headings = /* @__PURE__ */ new Map();
    rows = [];
    all = 0;
    limit = 0;
    selected = 0;
    order;
    reversed = false;
    sorting = {
      get: () => (this.reversed ? "-" : "") + this.order,
      set: (text) => {
        this.reversed = text.startsWith("-");
        this.order = [...this.headings.keys()].find((column) => text.replace("-", "") === column) ?? "self";
      }
    };
    /** Returns how many rows there would be without the limit. */
    show(profile, comparison, matches, limit) {
      const nothing = { self: 0, total: 0, calls: 0 };
      const functions = /* @__PURE__ */ new Set([
        ...profile.byFunction.keys(),
        ...comparison?.byFunction.keys() ?? []
      ]);
      this.rows = [...functions].filter((func) => matches?.[func] ?? true).map((func) => {
        const figures = profile.byFunction.get(func) ?? nothing;
        const other = comparison?.byFunction.get(func) ?? nothing;
        return {
          func,
          self: figures.self,
          total: figures.total,
          calls: figures.calls,
          longest: figures.calls && (this.data.functions[func].longest?.time ?? 0),
          selfChange: comparison?.change(figures.self, other.self),
          totalChange: comparison?.change(figures.total, other.total)
        };
      });
      for (const [column, heading] of this.headings)
        heading.hidden = column.endsWith("Change") && !comparison;
      [this.all, this.limit] = [profile.total[0], limit];
      this.render();
      return this.rows.length;
    }
    /** One row takes the Tab key; the arrow keys lead to the others. */
    mark(selected) {
      this.selected = selected;
      const rows = Array.from(this.body.rows);
      const current = rows[this.position(selected)];
      for (const row of rows) {
        row.tabIndex = row === (current ?? rows[0]) ? 0 : -1;
        row.ariaCurrent = row === current ? "true" : null;
      }
    }
    /** Among all rows, or -1. */
    position(func) {
      return this.rows.findIndex((row) => row.func === func);
    }
    /** The function in the top row, or 0. */
    get first() {
      return this.rows[0]?.func ?? 0;
    }
    reveal() {
      const row = this.body.querySelector("[aria-current]");
      const panel = this.body.closest(".scroll");
      if (!row || !panel) return;
      const least = row.offsetTop + row.offsetHeight - panel.clientHeight;
      panel.scrollTop = Math.min(
        Math.max(panel.scrollTop, least),
        row.offsetTop - this.body.offsetTop
      );
    }
    render() {
      const { order, data } = this;
      const sign = this.reversed ? -1 : 1;
      const byName = (a, b) => {
        const [first, second] = [data.functions[a.func].name, data.functions[b.func].name];
        return Number(first > second) - Number(first < second);
      };
      const byFigure = (a, b) => order === "name" ? 0 : compareBy(order, a, b) || b.total - a.total;
      this.rows.sort((a, b) => sign * (byFigure(a, b) || byName(a, b)));
      for (const [column, heading] of this.headings) {
        const direction = order === "name" === this.reversed ? "descending" : "ascending";
        heading.ariaSort = column === order ? direction : null;
      }
      this.body.replaceChildren(...this.rows.slice(0, this.limit).map((row) => this.row(row)));
      this.mark(this.selected);
    }
    row({ func, self, selfChange, total, totalChange, calls, longest }) {
      const { unit, traced, functions } = this.data;
      const row = element("tr", "", amountCell(unit, self, this.all));
      if (selfChange) row.append(changeCell(unit, selfChange));
      row.append(amountCell(unit, total, this.all));
      if (totalChange) row.append(changeCell(unit, totalChange));
      const link = element("td", "link", calls && functions[func].longest ? duration(longest) : "");
      link.title = `${longest} ns: go to the longest call of the whole recording`;
      if (traced) row.append(element("td", "", count(calls)), link);
      row.append(
        element("td", "name", ...functionLabel(functions[func], shortName(functions[func])))
      );
      row.title = functions[func].label;
      actsAsRow(row, (event) => {
        const wantsLongest = event.target === link || event.shiftKey;
        if (wantsLongest && link.textContent) this.actions.showLongest(func);
        else this.actions.select(func);
      });
      return row;
    }
  };

  // relatives.ts
  var MOST_BRANCHES = 100;
  var MOST_OPENED = 30;
  var Relatives = class {
    constructor(table, isCallers, traced, follow) {
      this.isCallers = isCallers;
      this.follow = follow;
      const headings = ["Total", ...traced ? ["Calls"] : []].map((text) => element("th", "", text));
      const title = element("th", "name", isCallers ? "Called by" : "Calls to");
      table.append(element("thead", "", element("tr", "", ...headings, title)), this.body);
    }
    isCallers;
    follow;
    body = element("tbody", "");
    /** A recursion counts once, at its outermost call. */
    show(profile, func) {
      const { sites: tree, data } = profile.view;
      const steps = [];
      const isFunc = new Int32Array(tree.size).map(
        (_, node) => Number(profile.siteTotal[node] > 0 && data.sites.func[tree.key[node]] === func)
      );
      tree.outermost(isFunc, (node) => steps.push([node, node]));
      this.body.replaceChildren(...this.rows(profile, steps, 0));
      if (this.body.rows[0]) this.body.rows[0].tabIndex = 0;
    }
    branches(profile, steps) {
      const { sites: tree, data } = profile.view;
      const found = /* @__PURE__ */ new Map();
      const add = (node, counted, site) => {
        if (!node || !profile.siteTotal[counted]) return;
        const func = data.sites.func[tree.key[node]];
        const key = site * data.functions.length + func;
        const branch = found.get(key) ?? { func, site, steps: [], total: 0 };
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
    rows(profile, steps, depth) {
      return this.branches(profile, steps).flatMap((branch, index) => {
        const row = this.row(profile, branch, depth);
        const isOwn = profile.view.data.sites.isOwn[branch.site];
        if (!this.isCallers || index || isOwn || depth >= MOST_OPENED || !row.ariaExpanded)
          return [row];
        row.ariaExpanded = "true";
        return [row, ...this.rows(profile, branch.steps, depth + 1)];
      });
    }
    row(profile, branch, depth) {
      const { sites: tree, data } = profile.view;
      const { kind, label } = data.functions[branch.func];
      const row = element("tr", "", amountCell(data.unit, branch.total, profile.total[0]));
      const calls = branch.steps.reduce((sum, [, counted]) => sum + profile.siteCalls[counted], 0);
      if (data.traced) row.append(element("td", "", count(calls)));
      const hasLine = !data.traced && data.sites.line[branch.site] > 0;
      const place = hasLine ? `at ${sitePlace(data, branch.site)}` : data.functions[branch.func].place;
      const link = element("span", "dim link", place);
      const name = element(
        "td",
        "name",
        swatch(kind),
        element("span", "", shortName(data.functions[branch.func])),
        link
      );
      name.title = `${label}
${place}`;
      name.style.paddingLeft = `${4 + 8 * Math.min(depth, 16)}px`;
      row.append(name);
      row.ariaLevel = String(depth + 1);
      const next = this.isCallers ? tree.parent : tree.firstChild;
      if (branch.steps.some(([node]) => next[node])) row.ariaExpanded = "false";
      const setOpen = (opens) => {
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
  };

  // details.ts
  var MOST_LINES = 800;
  var CONTEXT = [-3, -2, -1, 0, 1, 2, 3];
  var Details = class {
    constructor(data, select) {
      this.data = data;
      const follow = (func, site) => {
        this.prefersSource = site > 0;
        select(func, site);
        const row = byId("relatives").querySelector("tbody tr");
        (byId("relatives").hidden ? byId("source") : row ?? byId("relatives-tab")).focus();
      };
      this.trees = ["callers", "callees"].map(
        (id) => new Relatives(byId(id), id === "callers", data.traced, follow)
      );
      for (const tab of ["source", "relatives"]) {
        byId(`${tab}-tab`).addEventListener("click", () => {
          this.preference.set(tab);
          this.render(this.prefersSource);
        });
      }
    }
    data;
    tabs = new Tabs(["source", "relatives"]);
    trees;
    shown;
    /** The source that is in the panel. While it stays, so do its rows and how far it is scrolled. */
    listing;
    prefersSource = true;
    preference = {
      get: () => this.prefersSource ? "source" : "relatives",
      set: (text) => {
        this.prefersSource = text === "source";
      }
    };
    /** `site` is the line to go to, or 0 for the function's busiest. */
    show(profile, func, site) {
      this.shown = { profile, func, site };
      this.render(this.prefersSource && !!this.sourceOf(func));
    }
    sourceOf(func) {
      return this.data.sources?.find(
        ({ path, changed }) => !changed && path === this.data.functions[func].file
      );
    }
    render(withSource) {
      if (!this.shown) return;
      const { profile, func, site } = this.shown;
      byId("selected").replaceChildren(...func ? functionLabel(this.data.functions[func]) : []);
      this.tabs.set(withSource ? "source" : "relatives");
      if (withSource) {
        this.renderSource(profile, func, site);
        return;
      }
      this.listing = void 0;
      for (const tree of this.trees) tree.show(profile, func);
    }
    whyNoText(file) {
      if (!file) return "No source file is known for this function.";
      if (!this.data.withSource) return "This page was made without source text.";
      if (this.data.sources?.some(({ path, changed }) => changed && path === file))
        return `${printable(file)} has changed since it was run, so its text is not in this page.`;
      return `The text of ${printable(file)} is not in this page.`;
    }
    /** Without the text, the lines that have time are still listed. */
    renderSource(profile, func, site) {
      const { file } = this.data.functions[func];
      const source = this.sourceOf(func);
      const { lines, hottest } = profile.lines(file, func);
      const text = source?.text.split(/\r?\n/) ?? [];
      const isLong = text.filter((code) => code).length > MOST_LINES;
      const isShown = (line) => isLong ? CONTEXT.some((by) => lines.has(line + by)) : lines.has(line) || text[line - 1] || text[line - 2];
      const numbers2 = source ? text.map((_, index) => index + 1).filter(isShown) : [...lines.keys()].sort((a, b) => a - b);
      const key = `${func} ${site} ${numbers2}`;
      const isNew = this.listing?.key !== key;
      if (!this.listing || isNew)
        this.listing = { key, body: this.list(file, !!source, numbers2, text) };
      const { body } = this.listing;
      numbers2.forEach((line, index) => {
        const row = body.rows[index];
        const figures = lines.get(line);
        [figures?.self ?? 0, figures?.total ?? 0].forEach((value, column) => {
          if (value || row.cells[column].firstChild)
            row.cells[column].replaceWith(amountCell(this.data.unit, value, profile.total[0]));
        });
        row.ariaCurrent = line === (this.data.sites.line[site] || hottest) ? "true" : null;
      });
      if (!isNew) return;
      const panel = byId("source");
      const current = body.querySelector("[aria-current]");
      panel.scrollTop = source && current ? current.offsetTop - panel.clientHeight / 2 : 0;
    }
    /** Fills the panel with lines that have no figures yet. */
    list(file, hasText, numbers2, text) {
      const body = element("tbody", "");
      for (const line of numbers2) {
        const code = (text[line - 1] ?? "").split("	").map(printable).join("	");
        const cells = [element("td", "dim", String(line)), element("td", "code", code)];
        body.append(element("tr", "", element("td", ""), element("td", ""), ...cells));
      }
      const note = this.data.traced ? "A trace has time by function, shown at its first line" : "Self includes callees that have no lines";
      const headings = element(
        "tr",
        "",
        ...["Self", "Total", "Line", note].map((title) => element("th", "", title))
      );
      const panel = byId("source");
      panel.replaceChildren();
      if (!hasText) panel.append(element("p", "dim", this.whyNoText(file)));
      if (numbers2.length) panel.append(element("table", "", element("thead", "", headings), body));
      return body;
    }
  };

  // explain.ts
  var MOST_LINES2 = 50;
  var MOST_CALLEES = 3;
  function ownLines(profile) {
    const { sites: tree, data } = profile.view;
    const { siteSelf, siteTotal } = profile;
    const { sites, functions } = data;
    const { key, parent, size } = tree;
    let hasOwn = false;
    for (let node = 1; node < size && !hasOwn; node++)
      hasOwn = siteTotal[node] > 0 && sites.isOwn[key[node]] > 0;
    const isOwner = hasOwn ? sites.isOwn : sites.func.map((func) => Number(functions[func].kind === "python"));
    const isModule = functions.map(({ name }) => name === "<module>");
    const isWrapper = functions.map(({ name }, func) => !func || name.includes(".<locals>."));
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
        if (isWrapper[first] || isModule[func] && !isModule[first])
          part = parts.child(owner || part, func);
      }
      partOf[node] = part;
      amounts[part] += siteSelf[node];
    }
    const lines = /* @__PURE__ */ new Map();
    for (let part = 1; part < parts.size; part++) {
      if (!amounts[part]) continue;
      const site = parts.key[parts.parent[part] || part];
      const id = sites.line[site] && !data.traced ? sites.file[site] * 2 ** 24 + sites.line[site] : -site;
      const line = lines.get(id) ?? { site, total: 0, callees: /* @__PURE__ */ new Map() };
      lines.set(id, line);
      line.total += amounts[part];
      const callee = parts.parent[part] && parts.key[part];
      if (callee) line.callees.set(callee, (line.callees.get(callee) ?? 0) + amounts[part]);
    }
    return [...lines.values()].sort((a, b) => b.total - a.total);
  }
  var Explain = class {
    constructor(data, visit) {
      this.data = data;
      this.visit = visit;
      for (const { path, text } of data.sources ?? []) this.texts.set(path, text.split("\n"));
      for (const { text, next, file, line } of data.findings) {
        const site = data.sites.line.findIndex(
          (own, id) => line > 0 && own === line && data.files[data.sites.file[id]] === file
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
    data;
    visit;
    texts = /* @__PURE__ */ new Map();
    show(profile, lines) {
      const rows = lines.slice(0, MOST_LINES2).map((line) => this.row(line, profile.total[0]));
      if (rows[0]) rows[0].tabIndex = 0;
      byId("own-lines").replaceChildren(element("tbody", "", ...rows));
    }
    calleeName(func) {
      const { name, label, place } = this.data.functions[func];
      return name === "<module>" ? `importing ${place.replace(/:\d+$/, "")}` : abbreviate(label);
    }
    row({ site, total, callees }, all) {
      const { data } = this;
      const [func, file, number] = [
        data.sites.func[site],
        data.sites.file[site],
        data.sites.line[site]
      ];
      const code = printable(this.texts.get(data.files[file])?.[number - 1]?.trim() ?? "");
      const spent = [...callees].sort((a, b) => b[1] - a[1]).slice(0, MOST_CALLEES).filter(([, part]) => part >= total / 20).map(([callee, part]) => `${percent(part, total)} in ${this.calleeName(callee)}`);
      const cell = element(
        "td",
        "name",
        element("div", "code", code || data.functions[func].label),
        element("div", "dim", [sitePlace(data, site), ...spent].join(" \xB7 "))
      );
      cell.title = `${code}
${cell.lastChild?.textContent}`;
      const row = element("tr", "", amountCell(data.unit, total, all), cell);
      actsAsRow(row, () => this.visit(site));
      return row;
    }
  };

  // boxes.ts
  function lazyChildren(profile, make) {
    const { functions } = profile.view.data;
    let children;
    return () => {
      children ??= make().sort((a, b) => {
        const [left, right] = [functions[a.func].name, functions[b.func].name];
        return Number(left > right) - Number(left < right) || a.func - b.func;
      });
      return children;
    };
  }
  function calleeBox(profile, node = 0) {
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
      children
    };
  }
  function callerBox(profile, func, rest) {
    const { key, parent } = profile.view.functions;
    const children = lazyChildren(profile, () => {
      const groups = /* @__PURE__ */ new Map();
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
      children
    };
  }
  function invertedRoot(profile) {
    const stacks = [];
    profile.self.forEach((time, node) => {
      if (time) stacks.push([node, time]);
    });
    return callerBox(profile, 0, stacks);
  }
  function translatePath(profile, root, path) {
    let last = { box: root };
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

  // chart.ts
  var ROW = 18;
  var CHARACTER_WIDTH = 7;
  function fitName(name, width) {
    const room = Math.floor(width / CHARACTER_WIDTH);
    if (name.length <= room || room < 12) return name;
    return clipMiddle(abbreviate(name), room);
  }
  var Chart = class {
    constructor(frame, draw, describe) {
      this.frame = frame;
      this.context = this.canvas.getContext("2d");
      frame.append(this.picture);
      frame.addEventListener("scroll", draw);
      frame.addEventListener("focus", draw);
      frame.addEventListener("blur", draw);
      new ResizeObserver(() => requestAnimationFrame(draw)).observe(frame);
      this.canvas.addEventListener(
        "mousemove",
        (event) => showTooltip(event, describe(...this.point(event)))
      );
      this.canvas.addEventListener("mouseleave", (event) => showTooltip(event, void 0));
    }
    frame;
    context;
    width = 0;
    /** The part of the picture that is in view. */
    top = 0;
    bottom = 0;
    canvas = element("canvas", "");
    picture = element("div", "", this.canvas);
    colours = /* @__PURE__ */ new Map();
    pen = "";
    point(event) {
      const bounds = this.canvas.getBoundingClientRect();
      return [event.clientX - bounds.left, event.clientY - bounds.top + this.top];
    }
    get hasKeyboard() {
      return this.frame.matches(":focus-visible");
    }
    /** Clears the canvas, for a picture of this height. */
    begin(height) {
      const { canvas, context, frame } = this;
      if (this.picture.style.height !== `${height}px`) {
        this.picture.style.height = `${height}px`;
        canvas.style.height = "0";
      }
      const shown = Math.min(frame.clientHeight, height);
      [this.width, this.top, this.bottom] = [
        frame.clientWidth,
        frame.scrollTop,
        frame.scrollTop + shown
      ];
      [canvas.style.width, canvas.style.height] = [`${this.width}px`, `${shown}px`];
      const [across, down] = [this.width, shown].map((size) => Math.floor(size * devicePixelRatio));
      if (canvas.width === across && canvas.height === down) context.reset();
      else [canvas.width, canvas.height] = [across, down];
      context.scale(devicePixelRatio, devicePixelRatio);
      context.translate(0, -this.top);
      context.font = '11.5px "DejaVu Sans Mono", Menlo, Consolas, monospace';
      context.textBaseline = "middle";
      [this.colours, this.pen] = [/* @__PURE__ */ new Map(), ""];
    }
    reveal(top, bottom) {
      const { frame } = this;
      frame.scrollTop = Math.min(Math.max(frame.scrollTop, bottom - frame.clientHeight), top);
    }
    /** `name` is that of a colour in style.css. */
    colour(name) {
      const colour = this.colours.get(name) ?? getComputedStyle(this.frame).getPropertyValue(`--${name}`);
      this.colours.set(name, colour);
      return colour;
    }
    /** Setting a style has the browser parse it. */
    choose(colour) {
      if (colour !== this.pen) this.context.fillStyle = this.colour(colour);
      this.pen = colour;
    }
    fill(colour, x, y, width, height) {
      this.choose(colour);
      this.context.fillRect(x, y, width, height);
    }
    outline(colour, x, y, width, height) {
      this.context.strokeStyle = this.colour(colour);
      this.context.lineWidth = 1.5;
      this.context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 1.5, 0), height - 1.5);
    }
    /** `y` is the middle of the line. */
    text(colour, text, x, y, width) {
      const room = Math.floor(width / CHARACTER_WIDTH);
      if (room < 3) return;
      this.choose(colour);
      this.context.fillText(clip(text, room), x, y, width);
    }
    /** One frame of a stack. */
    box(func, id, emphasis, x, y, width, { height = ROW, suffix = "", tint = func.kind } = {}) {
      const matches = emphasis.matches?.[id];
      const drawn = width > 3 ? width - 1 : width;
      const searched = matches ? ["match", "match-label"] : ["blocked", "text"];
      const [colour, labelColour] = emphasis.matches ? searched : [tint, "frame-text"];
      this.fill(colour, x, y, drawn, height - 1);
      const fits = (func.label.length + func.place.length + 4) * CHARACTER_WIDTH < width;
      const text = fits && func.place ? `${func.label}  ${func.place}` : fitName(func.label, width - 8);
      this.text(labelColour, suffix ? func.label + suffix : text, x + 4, y + height / 2, width - 8);
      if (id && id === emphasis.selected && width > 8) this.outline("text", x, y, drawn, height - 1);
    }
  };

  // flame.ts
  var ROOT = {
    name: "all",
    label: "all",
    kind: "root",
    origin: "",
    file: "",
    place: "",
    line: 0
  };
  var NARROWEST = 1 / 3e3;
  var MARGIN = 6;
  var Flame = class {
    constructor(unit, emphasis, select) {
      this.unit = unit;
      this.emphasis = emphasis;
      this.select = select;
      this.chart.frame.addEventListener(
        "click",
        (event) => this.zoom(this.at(...this.chart.point(event)))
      );
      this.chart.frame.addEventListener("keydown", (event) => this.press(event));
      this.reset.addEventListener("click", () => this.zoom(this.rows[0]?.[0]));
      this.inverted.addEventListener("change", () => {
        this.zoomPath = [];
        if (this.profile) this.show(this.profile, this.comparison);
      });
    }
    unit;
    emphasis;
    select;
    chart = new Chart(
      byId("flame"),
      () => this.draw(),
      (x, y) => this.describe(this.at(x, y))
    );
    inverted = byId("inverted");
    reset = byId("reset-zoom");
    profile;
    comparison;
    root;
    otherRoot;
    /** The functions from the root to the box that fills the width. */
    zoomPath = [];
    rows = [];
    cursor;
    /** The first number is 1 if the graph is inverted. */
    zooming = {
      get: () => [Number(this.inverted.checked), ...this.zoomPath].join("_"),
      set: (text) => {
        const [inverted, ...path] = numbers(text);
        [this.inverted.checked, this.zoomPath, this.profile] = [inverted === 1, path, void 0];
      }
    };
    show(profile, comparison) {
      const hasOtherFrames = this.profile && this.profile.view !== profile.view;
      this.profile = profile;
      this.comparison = comparison;
      const rootOf = this.inverted.checked ? invertedRoot : calleeBox;
      this.root = rootOf(profile);
      this.otherRoot = comparison && rootOf(comparison.other);
      [byId("kinds").hidden, byId("changes").hidden] = [!!comparison, !comparison];
      if (hasOtherFrames) this.zoomPath = translatePath(profile, this.root, this.zoomPath);
      this.layOut(this.root);
      this.draw();
    }
    /** Scrolls to the function's widest box. */
    reveal(func) {
      const [widest] = this.rows.flat().filter(({ box }) => box.func === func).sort((a, b) => b.width - a.width);
      if (widest) this.chart.reveal(widest.depth * ROW, (widest.depth + 4) * ROW + 2 * MARGIN);
    }
    /** Keeps as much of the zoom as the tree still has. */
    layOut(root) {
      let focus = {
        box: root,
        other: this.otherRoot,
        parent: void 0,
        depth: 0,
        x: 0,
        width: 1
      };
      this.rows = [[focus]];
      for (const func of this.zoomPath) {
        const box = focus.box.children().find((child) => child.func === func);
        if (!box) break;
        focus = {
          box,
          other: this.counterparts(focus)?.get(func),
          parent: focus,
          depth: focus.depth + 1,
          x: 0,
          width: 1
        };
        this.rows.push([focus]);
      }
      this.zoomPath.length = focus.depth;
      this.reset.disabled = !focus.depth;
      this.moveCursor(focus);
      for (let row = [focus]; ; this.rows.push(row)) {
        const next = [];
        for (const parent of row) {
          let x = parent.x;
          const others = this.counterparts(parent);
          for (const box of parent.box.children()) {
            const width = box.total / focus.box.total;
            if (width >= NARROWEST)
              next.push({
                box,
                other: others?.get(box.func),
                parent,
                depth: parent.depth + 1,
                x,
                width
              });
            x += width;
          }
        }
        if (!next.length) return;
        row = next;
      }
    }
    /** Of its children, by function. */
    counterparts({ other }) {
      const shown = this.comparison?.shownFunction ?? [];
      return other && new Map(other.children().map((box) => [shown[box.func], box]));
    }
    changeOf({ box, other }) {
      return this.comparison?.change(box.total, other?.total ?? 0);
    }
    funcOf(box) {
      return box.func && this.profile ? this.profile.view.data.functions[box.func] : ROOT;
    }
    draw() {
      const { chart } = this;
      chart.begin(this.rows.length * ROW + 2 * MARGIN);
      if (!this.root?.total) {
        chart.text(
          "dim",
          "Nothing to show: try another mode, thread or time",
          MARGIN,
          MARGIN + ROW / 2,
          chart.width
        );
        return;
      }
      const pixels = chart.width - 2 * MARGIN;
      const first = Math.max(Math.floor((chart.top - MARGIN) / ROW), 0);
      for (const row of this.rows.slice(first, Math.ceil(chart.bottom / ROW))) {
        for (const placed of row) {
          const [x, y, width] = [
            MARGIN + placed.x * pixels,
            MARGIN + placed.depth * ROW,
            placed.width * pixels
          ];
          const change = this.changeOf(placed);
          const tint = change && changeColour(change);
          chart.box(this.funcOf(placed.box), placed.box.func, this.emphasis, x, y, width, { tint });
          if (placed === this.cursor && chart.hasKeyboard)
            chart.outline("accent", x - 2, y - 2, width + 3, ROW + 3);
        }
      }
    }
    at(x, y) {
      const share = (x - MARGIN) / (this.chart.width - 2 * MARGIN);
      return this.rows[Math.floor((y - MARGIN) / ROW)]?.find(
        (placed) => share >= placed.x && share < placed.x + placed.width
      );
    }
    describe(placed) {
      if (!placed || !this.root) return void 0;
      const { box } = placed;
      const func = this.funcOf(box);
      const figures = [`${amount(this.unit, box.total)} (${percent(box.total, this.root.total)})`];
      if (box.self) figures.push(`self ${amount(this.unit, box.self)}`);
      if (box.calls) figures.push(count(box.calls, "call"));
      const change = this.changeOf(placed);
      return [
        func.label,
        figures.join(", "),
        change ? describeChange(this.unit, change) : "",
        box.func ? `${func.kind}  ${func.place}` : ""
      ];
    }
    moveCursor(placed) {
      this.cursor = placed;
      byId("cursor").textContent = this.describe(placed)?.slice(0, 2).join(": ") ?? "";
    }
    zoom(placed) {
      if (!placed || !this.root) return;
      this.zoomPath = [];
      for (let step = placed; step.parent; step = step.parent) this.zoomPath.push(step.box.func);
      this.zoomPath.reverse();
      this.layOut(this.root);
      if (placed.box.func) this.select(placed.box.func);
      this.draw();
    }
    neighbour(from, key) {
      const row = this.rows[from.depth];
      if (key === "ArrowUp") return from.parent;
      if (key === "ArrowLeft") return row[row.indexOf(from) - 1];
      if (key === "ArrowRight") return row[row.indexOf(from) + 1];
      const children = (this.rows[from.depth + 1] ?? []).filter((placed) => placed.parent === from);
      return children.sort((a, b) => b.width - a.width)[0];
    }
    press(event) {
      if (event.key === "Enter") this.zoom(this.cursor);
      if (event.key === "Escape") this.zoom(this.rows[0]?.[0]);
      if (!event.key.startsWith("Arrow") || !this.cursor) return;
      event.preventDefault();
      const next = this.neighbour(this.cursor, event.key) ?? this.cursor;
      this.moveCursor(next);
      this.chart.reveal(next.depth * ROW, (next.depth + 1) * ROW + 2 * MARGIN);
      this.draw();
    }
  };

  // rows.ts
  var HEADING_HEIGHT = 18;
  var CURVE_HEIGHT = 44;
  var LEAST_FOLDED = 3;
  function byPlace(a, b) {
    return a.host.localeCompare(b.host) || a.rank - b.rank || a.pid - b.pid;
  }
  function layOutRows(profile, lanes, order, foldsIdle, start2) {
    const { data } = profile.view;
    const cpu = (lane) => profile.selection.running.get(lane.thread) ?? 0;
    const groups = /* @__PURE__ */ new Map();
    for (const lane of lanes.filter(({ thread }) => profile.selection.running.has(thread))) {
      const process = data.processes[lane.thread.process];
      const group = groups.get(process) ?? [];
      groups.set(process, group);
      if (data.timed) group.push(lane);
    }
    const sum = (group) => group.reduce((total, lane) => total + cpu(lane), 0);
    const sorted = [...groups].sort(
      ([a, left], [b, right]) => (order === "cpu" ? sum(right) - sum(left) : 0) || byPlace(a, b)
    );
    const rows = [];
    const add = (height, parts) => {
      const top = rows.at(-1)?.bottom ?? start2;
      rows.push({ top, bottom: top + height, ...parts });
    };
    const names = new Intl.Collator("en", { numeric: true });
    for (const [process, group] of sorted) {
      if (order === "cpu") group.sort((a, b) => cpu(b) - cpu(a));
      if (order === "name")
        group.sort((a, b) => names.compare(threadLabel(a.thread), threadLabel(b.thread)));
      if (process.memory.length) add(CURVE_HEIGHT, { process });
      else if (groups.size > 1) add(HEADING_HEIGHT, { process });
      const isIdle = (lane) => foldsIdle && !lane.isOpen && !lane.thread.events.some(hasBar) && !cpu(lane);
      const idle = group.filter(isIdle);
      const folds = idle.length >= LEAST_FOLDED;
      for (const lane of group) {
        if (!folds || !isIdle(lane)) add(lane.height(profile.view), { lane });
      }
      if (folds) add(HEADING_HEIGHT, { idle });
    }
    return rows;
  }
  function drawHeading(chart, scale, { top, bottom, process, idle }) {
    const middle = top + HEADING_HEIGHT / 2;
    if (idle) chart.text("dim", `\u25B8 ${count(idle.length, "idle thread")}`, 8, middle, LABELS_WIDTH);
    if (!process) return;
    chart.fill("page", 0, top + 1, chart.width, bottom - top - 2);
    const { memory, peak, peakTime } = process;
    const y = (bytes2) => bottom - 1 - (bottom - top - 4) * bytes2 / (peak || 1);
    memory.forEach(([time, bytes2], index) => {
      const from = Math.round(scale.x(time));
      const to = Math.round(scale.x(memory[index + 1]?.[0] ?? time));
      chart.fill("memory", from, y(bytes2), to - from, bottom - 1 - y(bytes2));
    });
    chart.text("text", processLabel(process), 4, middle, chart.width);
    if (!memory.length) return;
    chart.text("dim", `RSS, peak ${amount("bytes", peak)}`, 4, middle + 16, LABELS_WIDTH - 8);
    if (peakTime >= scale.range.from && peakTime <= scale.range.to)
      chart.fill("dim", scale.x(peakTime) - 1, top + 2, 1, bottom - top - 3);
  }
  function describeHeading({ process }, time) {
    if (!process?.memory.length) return void 0;
    const [, bytes2] = process.memory.findLast(([at]) => at <= time) ?? process.memory[0];
    return [
      `${amount("bytes", bytes2)} resident at ${moment(time, 1e6)}`,
      `The peak was ${amount("bytes", process.peak)}, at ${moment(process.peakTime, 1e6)}`,
      processLabel(process)
    ];
  }
  function describeLane(data, profile, { thread }) {
    const busy = duration(profile.selection.running.get(thread) ?? 0);
    return [
      threadLabel(thread),
      `${busy} ${data.traced ? "in calls" : "on a CPU"}`,
      processLabel(data.processes[thread.process])
    ];
  }

  // timeline.ts
  var AXIS_HEIGHT = 22;
  var LEAST_DRAG = 4;
  var LEAST_RANGE = 10;
  function rangeOfMemory(data) {
    const ends = data.processes.map(({ memory }) => memory.at(-1)?.[0] ?? 0);
    return { from: 0, to: ends.reduce((a, b) => Math.max(a, b), 1) };
  }
  var Timeline = class {
    constructor(data, emphasis, actions) {
      this.data = data;
      this.emphasis = emphasis;
      this.actions = actions;
      this.whole = data.timed ? data.whole : rangeOfMemory(data);
      this.lanes = data.threads.map((thread) => new Lane(data, thread));
      if (this.lanes.length === 1) this.lanes[0].isOpen = true;
      const { frame } = this.chart;
      frame.addEventListener("mousedown", (event) => {
        const [x, y] = this.chart.point(event);
        if (event.button === 0 && x < this.chart.width) this.drag = { from: x, to: x, y };
      });
      addEventListener("mousemove", (event) => {
        if (!this.drag) return;
        this.drag.to = this.chart.point(event)[0];
        this.draw();
      });
      addEventListener("mouseup", () => {
        if (this.drag) this.act(() => this.release());
      });
      frame.addEventListener("dblclick", (event) => {
        const found = this.frameAt(...this.chart.point(event));
        if (found) this.move(found.range);
      });
      frame.addEventListener(
        "wheel",
        (event) => {
          if (!event.ctrlKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
          event.preventDefault();
          if (!event.ctrlKey) this.pan(event.deltaX / this.scale.pixels);
          else this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.scale.time(this.chart.point(event)[0]));
        },
        { passive: false }
      );
      frame.addEventListener("keydown", (event) => this.press(event));
      byId("whole-time").addEventListener("click", () => actions.choose(data.whole));
      this.order.addEventListener("change", () => this.draw());
    }
    data;
    emphasis;
    actions;
    chart = new Chart(
      byId("timeline"),
      () => this.draw(),
      (x, y) => this.describe(x, y)
    );
    lanes;
    profile;
    rows = [];
    order = byId("order");
    whole;
    foldsIdle = true;
    cursor = 0;
    drag;
    /** The indexes of the open threads, and -1 if idle ones are unfolded. */
    opened = {
      get: () => [
        ...this.lanes.flatMap((lane, index) => lane.isOpen ? [index] : []),
        ...this.foldsIdle ? [] : [-1]
      ].join("_"),
      set: (text) => {
        const open = new Set(numbers(text));
        this.foldsIdle = !open.has(-1);
        for (const [index, lane] of this.lanes.entries()) lane.isOpen = open.has(index);
      }
    };
    get range() {
      return this.data.timed && this.profile ? this.profile.range : this.whole;
    }
    get scale() {
      return new Scale(this.range, this.chart.width);
    }
    show(profile) {
      this.profile = profile;
      const { from, to } = profile.range;
      const isWhole2 = from === this.data.whole.from && to === this.data.whole.to;
      const step = (to - from) / 100;
      byId("range").textContent = isWhole2 ? "" : `${moment(from, step)} to ${moment(to, step)} (${duration(to - from)})`;
      byId("range").title = isWhole2 ? "" : `--time-range=${Math.max(from, 0)}ns~${to}ns`;
      byId("whole-time").disabled = isWhole2;
      this.draw();
    }
    open(thread) {
      this.lanes[this.data.threads.indexOf(thread)].isOpen = true;
    }
    draw() {
      const { chart, profile } = this;
      if (!profile) return;
      this.rows = layOutRows(profile, this.lanes, this.order.value, this.foldsIdle, AXIS_HEIGHT);
      const bottom = this.rows.at(-1)?.bottom ?? AXIS_HEIGHT;
      this.cursor = Math.max(Math.min(this.cursor, this.rows.length - 1), 0);
      chart.begin(bottom + 4);
      const { scale } = this;
      for (const row of this.rows) {
        if (row.top >= chart.bottom || row.bottom <= chart.top) continue;
        if (row.lane) row.lane.draw(chart, scale, profile, this.emphasis, row.top);
        else drawHeading(chart, scale, row);
      }
      const current = this.rows[this.cursor];
      if (current && chart.hasKeyboard) chart.outline("accent", 3, current.top, LABELS_WIDTH - 6, 18);
      this.drawAxis(scale);
      if (this.drag) {
        const [from, to] = [this.drag.from, this.drag.to].map((x) => scale.x(scale.time(x)));
        chart.context.globalAlpha = 0.25;
        chart.fill("accent", from, chart.top, to - from, chart.bottom - chart.top);
      }
    }
    /** It stays at the top. The line above it is where the range lies in the whole recording. */
    drawAxis(scale) {
      const { chart, range } = this;
      chart.fill("panel", 0, chart.top, chart.width, AXIS_HEIGHT);
      const least = Math.max(130 * scale.nsPerPixel, 1);
      const power = 10 ** Math.floor(Math.log10(least));
      const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
      for (let time = Math.ceil(range.from / step) * step; time <= range.to; time += step) {
        const x = Math.round(scale.x(time));
        chart.fill("line", x, chart.top + 5, 1, AXIS_HEIGHT - 5);
        if (x + 60 < chart.width) chart.text("dim", moment(time, step), x + 4, chart.top + 13, 125);
      }
      const whole = new Scale(this.whole, chart.width);
      if (whole.nsPerPixel === scale.nsPerPixel) return;
      chart.fill("line", LABELS_WIDTH, chart.top, whole.pixels, 3);
      chart.fill(
        "accent",
        whole.x(range.from),
        chart.top,
        Math.max(whole.x(range.to) - whole.x(range.from), 3),
        3
      );
    }
    rowAt(y) {
      return y < this.chart.top + AXIS_HEIGHT ? void 0 : this.rows.find((row) => y < row.bottom);
    }
    frameAt(x, y) {
      const row = this.rowAt(y);
      return x < LABELS_WIDTH ? void 0 : this.profile && row?.lane?.frameAt(this.profile, this.scale.time(x), y - row.top);
    }
    describe(x, y) {
      const row = this.rowAt(y);
      if (!row || !this.profile || this.drag) return void 0;
      if (!row.lane) return describeHeading(row, this.scale.time(x));
      if (x < LABELS_WIDTH) return describeLane(this.data, this.profile, row.lane);
      return row.lane.describe(this.profile, this.scale, this.scale.time(x), y - row.top);
    }
    release() {
      const { drag, scale } = this;
      if (!drag) return;
      this.drag = void 0;
      const [from, to] = [drag.from, drag.to].map((x) => scale.time(x)).sort((a, b) => a - b);
      const [row, frame] = [this.rowAt(drag.y), this.frameAt(drag.from, drag.y)];
      if (to - from >= LEAST_DRAG * scale.nsPerPixel) this.move({ from, to });
      else if (frame) this.actions.select(frame.func);
      else if (row && drag.from < LABELS_WIDTH) this.toggle(row);
      else if (row?.lane && this.profile) {
        const found = row.lane.happeningAt(this.profile, scale, from, drag.y - row.top);
        if (found) this.actions.inspect(row.lane.thread, found.range, found.site);
      }
    }
    toggle(row) {
      if (row?.lane) row.lane.isOpen = !row.lane.isOpen;
      if (row?.idle) this.foldsIdle = false;
    }
    pan(share) {
      const { from, to } = this.range;
      this.move({ from: from + (to - from) * share, to: to + (to - from) * share });
    }
    /** To the nearest range that lies inside the recording. */
    move(range) {
      if (!this.data.timed) return;
      const { whole } = this;
      const length = Math.min(
        Math.max(Math.round(range.to - range.from), LEAST_RANGE),
        whole.to - whole.from
      );
      const from = Math.min(Math.max(Math.round(range.from), whole.from), whole.to - length);
      this.actions.choose({ from, to: from + length });
    }
    zoom(factor, fixed) {
      const { from, to } = this.range;
      this.move({ from: fixed + (from - fixed) * factor, to: fixed + (to - fixed) * factor });
    }
    moveCursor(by) {
      const row = this.rows[this.cursor + by];
      if (!row) return;
      this.cursor += by;
      this.chart.reveal(row.top - AXIS_HEIGHT, row.bottom);
    }
    press(event) {
      const { from, to } = this.range;
      const actions = {
        "+": () => this.zoom(0.5, (from + to) / 2),
        "=": () => this.zoom(0.5, (from + to) / 2),
        "-": () => this.zoom(2, (from + to) / 2),
        ArrowLeft: () => this.pan(-0.25),
        ArrowRight: () => this.pan(0.25),
        ArrowUp: () => this.moveCursor(-1),
        ArrowDown: () => this.moveCursor(1),
        Escape: () => this.actions.choose(this.data.whole),
        Enter: () => this.toggle(this.rows[this.cursor])
      };
      const action = actions[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.act(action);
    }
    /** Draws afterwards, unless a new profile has been drawn by then. */
    act(action) {
      const { profile } = this;
      action();
      if (this.profile === profile) this.draw();
    }
  };

  // main.ts
  var ROWS = 40;
  var PATTERNS = ["show", "hide", "focus"];
  var SHARED = ["level", ...PATTERNS, "search"];
  var LOADED = ["measure", "side"];
  var FIRST = { measure: "0", side: "after" };
  function describeTotal({ view, mode, total, calls, overhead, suspended }) {
    const { data, functions } = view;
    let text = `${amount(data.unit, total[0])} of ${printable(data.titles[mode])}`;
    const collection = data.sites.func[data.collection];
    const add = (all, more, node) => all + (functions.key[node] === collection ? 0 : more);
    if (data.traced) text += ` in ${count(calls.reduce(add, 0), "call")}`;
    if (suspended)
      text += `, of which ${duration(suspended)} is that of suspended tasks or greenlets`;
    if (overhead) text += `; tracing itself took about ${duration(overhead)} more, which is left out`;
    return `${text}; recorded for ${printable(data.session)}`;
  }
  var Page = class {
    constructor(data, other, loaded) {
      this.data = data;
      this.other = other;
      this.loaded = loaded;
      const select = (func, site = 0) => {
        this.select(func, site);
        this.flame.reveal(func);
      };
      this.flame = new Flame(data.unit, this.emphasis, (func) => this.select(func, 0));
      this.timeline = new Timeline(data, this.emphasis, {
        select,
        choose: (range) => {
          this.range = range;
          this.update(this.profile.view);
        },
        inspect: (thread, range, site) => this.inspect(thread, range, site)
      });
      this.table = new FunctionTable(byId("functions"), data, {
        select,
        showLongest: (func) => this.showLongest(func)
      });
      this.explain = new Explain(data, (site) => select(data.sites.func[site], site));
      this.details = new Details(data, select);
      this.range = data.whole;
      this.profile = this.update(this.makeView());
      if (other || !byId("own-lines").querySelector("tr") && !data.findings.length)
        this.tabs.set("table");
      this.listen();
      const address = new Address(this.settings(), () => {
        this.match();
        this.update(this.makeView());
      });
      this.flame.reveal(this.emphasis.selected);
      for (const id of LOADED) {
        control(id).value = loaded[id];
        byId(id).addEventListener("change", () => {
          const kept = [...parameters()].filter(
            ([name]) => SHARED.includes(name) || id === "side" && ["mode", "list", "sort"].includes(name)
          );
          address.leaveFor([
            ...LOADED.map((one) => [one, control(one).value || loaded[one]]),
            ...kept
          ]);
        });
      }
    }
    data;
    other;
    loaded;
    emphasis = { matches: void 0, selected: 0 };
    tabs = new Tabs(["explain", "table"]);
    flame;
    timeline;
    table;
    explain;
    details;
    profile;
    comparison;
    range;
    /** The selected line of the selected function, or 0. */
    site = 0;
    limit = ROWS;
    listen() {
      for (const id of ["level", ...PATTERNS]) {
        byId(id).addEventListener("change", () => {
          control(id).setCustomValidity(id === "level" ? "" : patternError(control(id).value));
          if (control(id).reportValidity()) this.update(this.makeView(), this.profile.selection);
        });
      }
      for (const id of ["mode", "thread"])
        byId(id).addEventListener("change", () => this.update(this.profile.view));
      byId("search").addEventListener("input", () => {
        this.match();
        this.tabs.set("table");
        this.showTable();
        this.draw();
      });
      byId("search").addEventListener("keydown", (event) => {
        if (event.key === "Enter") this.goToMatch();
      });
      const showMore = () => {
        this.limit *= 4;
        this.showTable();
      };
      byId("more").addEventListener("click", showMore);
      byId("table").addEventListener("scroll", () => {
        const { scrollTop, scrollHeight, clientHeight } = byId("table");
        if (!byId("more").hidden && scrollTop + 1.5 * clientHeight > scrollHeight) showMore();
      });
      byId("theme").addEventListener("click", () => {
        document.documentElement.classList.toggle("dark");
        this.draw();
      });
      addEventListener("keydown", (event) => {
        if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
        event.preventDefault();
        control("search").focus();
      });
    }
    settings() {
      const { data, emphasis } = this;
      const controls = [...SHARED, "mode", "thread", "order"].map((id) => [
        id,
        {
          get: () => control(id).value,
          set: (text) => {
            control(id).value = text;
          }
        }
      ]);
      const choices = LOADED.map((id) => [
        id,
        {
          initial: FIRST[id],
          get: () => this.loaded[id],
          set: () => {
            if (chosen()[id] !== this.loaded[id]) location.reload();
          }
        }
      ]);
      return {
        ...Object.fromEntries([...choices, ...controls]),
        time: {
          get: () => `${this.range.from}_${this.range.to}`,
          set: (text) => {
            const [from, to] = numbers(text);
            this.range = from < to ? { from, to } : data.whole;
          }
        },
        selected: {
          get: () => `${emphasis.selected}_${this.site}`,
          set: (text) => {
            const [func = 0, site = 0] = numbers(text);
            [emphasis.selected, this.site] = [func, data.sites.func[site] ? site : 0];
          }
        },
        list: this.tabs,
        details: this.details.preference,
        sort: this.table.sorting,
        zoom: this.flame.zooming,
        open: this.timeline.opened
      };
    }
    makeView() {
      const [show, hide, focus] = PATTERNS.map(
        (id) => patternError(control(id).value) ? "" : control(id).value
      );
      return new View(this.data, {
        level: control("level").value || this.data.level,
        show,
        hide,
        focus
      });
    }
    chosenScope() {
      const { data } = this;
      const { value } = control("thread");
      const threads = data.threads.filter(
        (thread, index) => value === String(index) || value === `p${thread.process}`
      );
      const suspendedIn = new Set([...data.suspendedIn].filter((process) => value === `p${process}`));
      return threads.length || suspendedIn.size ? { threads, suspendedIn } : data;
    }
    makeSelection() {
      const { data } = this;
      return new Selection(data, control("mode").value || data.mode, this.range, this.chosenScope());
    }
    update(view, selection = this.makeSelection()) {
      const { emphasis } = this;
      const profile = new Profile(view, selection);
      this.profile = profile;
      this.comparison = this.other?.compare(profile);
      const lines = ownLines(profile);
      if (!profile.byFunction.has(emphasis.selected)) this.chooseFirst(lines);
      this.timeline.show(profile);
      this.flame.show(profile, this.comparison);
      byId("facts").textContent = describeTotal(profile);
      if (this.other) byId("change").textContent = this.describeComparison();
      this.explain.show(profile, lines);
      this.showTable();
      this.details.show(profile, emphasis.selected, this.site);
      return profile;
    }
    describeComparison() {
      const { comparison, data, profile } = this;
      if (!comparison) return "Before and after are compared only for all time and all threads.";
      const change = comparison.change(profile.total[0], comparison.other.total[0]);
      const scaled = data.side?.normalizes ? " Before is scaled to the same total." : "";
      return `In all, ${describeChange(data.unit, change)}.${scaled}`;
    }
    showLongest(func) {
      const call = this.data.functions[func].longest;
      const thread = this.data.threads.find(({ id }) => id === call?.thread);
      if (call && thread) this.inspect(thread, { from: call.from, to: call.to }, 0, func);
    }
    /** The function of the busiest own line, or else the busiest function. */
    chooseFirst(lines) {
      this.site = lines[0]?.site ?? 0;
      const busiest = () => [...this.profile.byFunction].sort((a, b) => b[1].self - a[1].self)[0]?.[0] ?? 0;
      this.emphasis.selected = this.site ? this.data.sites.func[this.site] : busiest();
    }
    /** Shows all that one thread did in a stretch of time, waits included. */
    inspect(thread, range, site, func = this.data.sites.func[site]) {
      control("thread").value = String(this.data.threads.indexOf(thread));
      control("mode").value = "wall";
      this.timeline.open(thread);
      if (range.from < range.to) this.range = range;
      [this.emphasis.selected, this.site] = [func, site];
      this.update(this.profile.view);
      this.flame.reveal(this.emphasis.selected);
    }
    match() {
      const { data, emphasis } = this;
      const text = control("search").value;
      [emphasis.test, emphasis.matches] = [void 0, void 0];
      if (!text) return;
      const texts = data.functions.map(searchedTexts);
      const labels = data.threads.flatMap((thread) => thread.events.map(eventLabel));
      const test = search(text, [...texts.flat(), ...labels]);
      emphasis.test = test;
      emphasis.matches = texts.map((parts) => parts.some(test)).fill(false, 0, 1);
    }
    /** To the first function that matches, or else to the longest event that does. */
    goToMatch() {
      const func = this.table.first;
      if (func) {
        this.select(func, 0);
        this.flame.reveal(func);
        return;
      }
      const [found] = this.data.threads.flatMap((thread) => thread.events.map((event) => ({ thread, event }))).filter(({ event }) => this.emphasis.test?.(eventLabel(event))).sort((a, b) => b.event[2] - a.event[2]);
      if (!found) return;
      const [, start2, length, , site] = found.event;
      this.inspect(found.thread, { from: start2, to: start2 + length }, site);
    }
    showTable() {
      const { profile } = this;
      const { matches, selected } = this.emphasis;
      const rows = this.table.show(profile, this.comparison, matches, this.limit);
      this.table.mark(selected);
      byId("more").hidden = rows <= this.limit;
      byId("more").textContent = `${count(rows - this.limit)} more`;
      const matched = matches && profile.group((node) => Number(matches[profile.view.functions.key[node]]));
      byId("matched").textContent = matched ? `${percent(matched.get(1)?.total ?? 0, profile.total[0])} matched` : "";
    }
    select(func, site) {
      [this.emphasis.selected, this.site] = [func, site];
      if (this.table.position(func) >= this.limit) {
        this.limit = this.table.position(func) + ROWS;
        this.showTable();
      }
      this.table.mark(func);
      this.table.reveal();
      this.details.show(this.profile, func, site);
      this.draw();
    }
    draw() {
      this.timeline.draw();
      this.flame.draw();
    }
  };
  var packed = ["data", "before"].map((name) => document.querySelectorAll(`script.${name}`));
  function chosen() {
    const index = Number(parameters().get("measure"));
    const isBefore = packed[1].length && parameters().get("side") === "before";
    return { measure: String(packed[0][index] ? index : 0), side: isBefore ? "before" : "after" };
  }
  async function start() {
    document.documentElement.classList.toggle(
      "dark",
      matchMedia("(prefers-color-scheme: dark)").matches
    );
    const choices = chosen();
    const texts = packed.flatMap((list) => list[Number(choices.measure)]?.textContent ?? []);
    if (choices.side === "before") texts.reverse();
    const [data, other] = await Promise.all(texts.map(loadData));
    showFixedParts(data, other);
    new Page(data, other && new OtherCapture(data, other), choices);
    performance.mark("shown");
  }
  start().catch((error) => {
    byId("title").textContent = `This page is damaged, or needs a newer browser: ${error}`;
    throw error;
  });
})();
