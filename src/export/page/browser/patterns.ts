// The globs of --show and --hide, as abi/trace/call_pattern.h reads them, and the search.

import type { Func } from "./data";

type Test = (text: string) => boolean;

const CLASSES = new Map(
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
    xdigit: "0-9A-Fa-f",
  }),
);
const PART = /\\.|\[(?:[!^]|(?![!^]))(?:\[:\w+:\]|\\.|.)(?:\[:\w+:\]|\\.|[^\]\\])*\]|./gs;
const MEMBER = /\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gs;

/** The command matches bytes, so here each byte of UTF-8 becomes a character. */
function bytes(text: string): string {
  return /^[ -~]*$/.test(text)
    ? text
    : Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}

function literal(character: string): string {
  return `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

function globPart(part: string): string {
  if (part === "*") return ".*";
  if (part === "?") return ".";
  if (part === "\\") return "[]";
  if (part.length < 3) return literal(part.slice(-1));
  const negated = "!^".includes(part[1]);
  const members = part
    .slice(negated ? 2 : 1, -1)
    .replace(MEMBER, (_, name?: string, low = "", high?: string) => {
      if (name) return CLASSES.get(name) ?? "";
      return high && high < low ? "" : `${literal(low)}-${literal(high ?? low)}`;
    });
  return `[${negated ? "^" : ""}${members}]`;
}

/** As fnmatch without flags. */
function glob(pattern: string): Test {
  const expression = new RegExp(`^${bytes(pattern).replace(PART, globPart)}$`, "s");
  return (text) => text === pattern || expression.test(bytes(text));
}

function moduleGlob(module: string): Test {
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

function pieces(text: string): string[] {
  return text ? text.split(/(?<!\\),/).map((piece) => piece.replaceAll("\\,", ",")) : [];
}

/** Why the command would refuse it, or "". */
export function patternError(text: string): string {
  return pieces(text).some((piece) => /^([^@]*@)?$/.test(piece))
    ? "Write NAME, NAME@MODULE or @MODULE, with one comma between patterns"
    : "";
}

/** `text` is NAME[@MODULE],... */
export function patternList(text: string): (func: Func) => boolean {
  const tests = pieces(text).map((piece) => {
    const [name, ...rest] = piece.split("@");
    const [nameTest, moduleTest] = [glob(name || "*"), moduleGlob(rest.join("@"))];
    return (func: Func) =>
      nameTest(func.name) && (moduleTest(func.origin) || moduleTest(func.file));
  });
  return (func) => tests.some((test) => test(func));
}

function compile(text: string): RegExp | undefined {
  try {
    return new RegExp(text, "i");
  } catch {
    return undefined;
  }
}

export function searchedTexts(func: Func): string[] {
  return [func.label, func.place, func.origin.slice(func.origin.lastIndexOf("/") + 1)];
}

/**
 * Names are full of brackets and plus signs, so text that is found as it is among `texts`, or that
 * has the form of [kernel], is not taken for a regular expression.
 */
export function search(text: string, texts: string[]): Test {
  const lower = text.toLowerCase();
  const contains = (part: string) => part.toLowerCase().includes(lower);
  const expression = /^\[[\w ]+\]$/.test(text) || texts.some(contains) ? undefined : compile(text);
  return expression ? (part) => expression.test(part) : contains;
}
