// Names and quantities as text.

/** Writes controls, direction overrides and lone surrogates as the command line does. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\ufffe\uffff]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 256
      ? `\\x${code.toString(16).padStart(2, "0")}`
      : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

/** To `room` code units, never between the halves of a character. */
export function clip(text: string, room: number): string {
  return text.length > room ? `${text.slice(0, room - 1).replace(/\p{Cs}$/u, "")}…` : text;
}

/** Keeps both ends, where names of one family differ. */
export function clipMiddle(text: string, room: number): string {
  const tail = Math.floor(room / 2);
  return text.length > room
    ? clip(text, room - tail) + text.slice(-tail).replace(/^\p{Cs}/u, "")
    : text;
}

/** A C++ or Rust name without the arguments of its templates. */
export function abbreviate(name: string): string {
  if (!name.includes("::") || name.includes("operator")) return name;
  let depth = 0;
  let short = "";
  for (const character of name) {
    if (character === ">" && depth) depth--;
    if (!depth) short += character === "<" ? "<…" : character;
    if (character === "<") depth++;
  }
  return depth ? name : short;
}

function unitOf(ns: number): [string, number] {
  if (ns >= 999.5e6) return ["s", 1e9];
  if (ns >= 999.5e3) return ["ms", 1e6];
  return ns >= 999.5 ? ["µs", 1e3] : ["ns", 1];
}

export function duration(ns: number): string {
  const [unit, size] = unitOf(ns);
  const value = ns / size;
  return `${size === 1 || value >= 100 ? Math.round(value) : value.toPrecision(3)} ${unit}`;
}

export function amount(unit: string, value: number): string {
  if (unit === "nanoseconds") return duration(value);
  if (unit !== "bytes") return count(value);
  const power = [3, 2, 1].find((n) => value >= 0.9995 * 1000 ** n) ?? 0;
  const scaled = value / 1000 ** power;
  const digits = !power || scaled >= 100 ? Math.round(scaled) : scaled.toPrecision(3);
  return `${digits} ${["B", "kB", "MB", "GB"][power]}`;
}

/** A point in time, with enough digits to tell it from one `step` away. */
export function moment(ns: number, step: number): string {
  const [unit, size] = unitOf(Math.max(ns, step));
  const digits = Math.ceil(Math.log10(size / step) - 1e-9);
  return `${(ns / size).toFixed(Math.max(digits, 0))} ${unit}`;
}

export function percent(part: number, whole: number): string {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

const NUMBERS = new Intl.NumberFormat("en");

export function count(value: number, noun = ""): string {
  return NUMBERS.format(value) + (noun && ` ${noun}${value === 1 ? "" : "s"}`);
}
