// Zoom, search and details for the boxes that flamegraph.c draws. Names reach the page only through
// textContent, so they stay text.
"use strict";
(() => {
  const CHARACTER_WIDTH = 7;
  const LABEL_PADDING = 4;
  const HINT = "Click a frame to zoom, / to search, Esc to reset";

  const page = document.documentElement;
  const canvas = document.getElementById("boxes");
  const details = document.getElementById("details");

  // In preorder: a box comes before all that it calls.
  const boxes = Array.from(canvas.children, (element) => {
    const [depth, start, total, self] = element.dataset.box.split(" ").map(Number);
    const [title, rect, text] = element.children;
    const label = title.textContent.slice(0, title.textContent.lastIndexOf(" ("));
    const change = title.textContent.slice(label.length, -1).split(";")[1]?.concat("  ").trimStart() ?? "";
    return { element, rect, text, label, change, depth, start, total, self, end: start + total };
  });
  if (!boxes.length) return;
  const boxOf = new Map(boxes.map((box) => [box.element, box]));
  const root = boxes[0];
  let focus = root;

  function addHtml(parent, tag, properties) {
    const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    return parent.appendChild(Object.assign(element, properties));
  }

  const bar = addHtml(document.getElementById("controls"), "div", {});
  const matched = addHtml(bar, "output", { id: "matched" });
  const query = addHtml(bar, "input", {
    id: "search",
    type: "search",
    placeholder: "Search (text or regex)",
    ariaLabel: "Search",
  });
  const reset = addHtml(bar, "button", { id: "reset", textContent: "Reset zoom" });

  function amount(value) {
    const units = { nanoseconds: ["ns", "us", "ms", "s"], bytes: ["B", "kB", "MB", "GB"] };
    if (!Object.hasOwn(units, canvas.dataset.unit)) return value.toLocaleString("en");
    const power = [3, 2, 1].find((n) => value >= 1000 ** n) ?? 0;
    return `${Number((value / 1000 ** power).toPrecision(3))} ${units[canvas.dataset.unit][power]}`;
  }

  function share(part, whole) {
    return `${((100 * part) / whole).toFixed(2)}%`;
  }

  function fit(label, pixels) {
    const room = Math.floor((pixels - 2 * LABEL_PADDING) / CHARACTER_WIDTH);
    if (room < 3) return "";
    let used = 0;
    let head = "";
    for (const character of label) {
      used += character >= "\u2e80" ? 2 : 1;
      if (used > room) return head + "\u2026";
      if (used < room) head += character;
    }
    return label;
  }

  function layOut() {
    const pixels = Math.max(page.getBoundingClientRect().width - 2 * canvas.x.baseVal.value, 1);
    canvas.setAttribute("width", pixels);
    for (const box of boxes) {
      const outside = box.end <= focus.start || box.start >= focus.end;
      box.element.classList.toggle("outside", outside);
      if (outside) continue;
      box.element.classList.toggle("ancestor", box.depth < focus.depth);
      const x = `${(100 * Math.max(box.start - focus.start, 0)) / focus.total}%`;
      const width = Math.min(box.total / focus.total, 1);
      box.rect.setAttribute("x", x);
      box.rect.setAttribute("width", `${100 * width}%`);
      box.text.setAttribute("x", x);
      box.text.textContent = fit(box.label, width * pixels);
    }
    reset.disabled = focus === root;
  }

  function zoom(box) {
    focus = box;
    layOut();
    search();
  }

  // Labels are full of brackets and plus signs, so text that is found as it is, or that has the
  // form of [kernel], is not taken for a regular expression.
  function matcher(text) {
    const lower = text.toLowerCase();
    const contains = (label) => label.toLowerCase().includes(lower);
    if (/^\[[\w ]+\]$/.test(text) || boxes.some((box) => contains(box.label))) return contains;
    try {
      const pattern = new RegExp(text, "i");
      return (label) => pattern.test(label);
    } catch {
      return contains;
    }
  }

  function search() {
    const searching = query.value !== "";
    const matches = matcher(query.value);
    let total = 0;
    let inFocus = 0;
    let countedTo = 0;
    for (const box of boxes) {
      const match = searching && box !== root && matches(box.label);
      box.element.classList.toggle("match", match);
      // A match below another one is part of its time already.
      if (match && box.start >= countedTo) {
        total += box.total;
        inFocus += Math.max(Math.min(box.end, focus.end) - Math.max(box.start, focus.start), 0);
        countedTo = box.end;
      }
    }
    canvas.classList.toggle("searching", searching);
    const zoomed = focus === root ? "" : `, ${share(inFocus, focus.total)} of this zoom`;
    matched.textContent = searching ? `${share(total, root.total)} matched${zoomed}` : "";
  }

  function describe(box) {
    details.textContent = box
      ? `${share(box.total, root.total)}  total ${amount(box.total)}  self ${amount(box.self)}  ${box.change}${box.label}`
      : HINT;
  }

  const boxAt = (event) => boxOf.get(event.target.closest("g"));
  canvas.addEventListener("click", (event) => zoom(boxAt(event) ?? focus));
  canvas.addEventListener("mouseover", (event) => describe(boxAt(event)));
  canvas.addEventListener("mouseout", () => describe(null));
  reset.addEventListener("click", () => zoom(root));
  query.addEventListener("input", search);
  window.addEventListener("resize", layOut);
  window.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== query) {
      event.preventDefault();
      query.focus();
    } else if (event.key === "Escape") {
      query.value = "";
      query.blur();
      zoom(root);
    }
  });

  // On a tall graph, the search and the details stay at the top of the window.
  const controls = document.getElementById("controls");
  const pinned = page.appendChild(document.createElementNS(page.namespaceURI, "g"));
  const backing = pinned.appendChild(document.getElementById("background").cloneNode());
  const pinnedTop = controls.y.baseVal.value;
  backing.id = "backing";
  backing.setAttribute("y", pinnedTop);
  backing.setAttribute("height", canvas.y.baseVal.value - pinnedTop);
  pinned.append(...document.querySelectorAll(".legend"), controls, details);
  window.addEventListener("scroll", () => {
    pinned.setAttribute("transform", `translate(0 ${Math.max(window.scrollY - pinnedTop, 0)})`);
  });

  page.setAttribute("width", "100%");
  describe(null);
  layOut();
})();
