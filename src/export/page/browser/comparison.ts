// Before against after. One capture is shown, and the other gets the same view. This follows
// analysis/totals/diff.c.

import type { Data } from "./data";
import { type Figures, Profile, View } from "./model";
import { Selection } from "./selection";
import { amount, percent } from "./text";

/** Standard deviations. */
const NOISE_LIMIT = 3;

export interface Change {
  /** Scaled, under --normalize. */
  before: number;
  after: number;
  size: number;
  isNoise: boolean;
}

/** The other capture, with its functions in terms of the shown one's. */
export class OtherCapture {
  /** By its function. Those that only it has are added to the shown capture's. */
  readonly shownFunction: number[];
  private last: { shown: View; profile: Profile } | undefined;

  constructor(
    shown: Data,
    readonly data: Data,
  ) {
    const byKey = new Map(shown.functions.map(({ key }, id) => [key, id]));
    this.shownFunction = data.functions.map(
      (func) => byKey.get(func.key) ?? shown.functions.push(func) - 1,
    );
  }

  /** A part of one run has no counterpart in the other, so only the whole is compared. */
  compare(shown: Profile): Comparison | undefined {
    const { view, mode, selection } = shown;
    if (!selection.isWhole) return undefined;
    const { data } = this;
    if (this.last?.shown === view && this.last.profile.mode === mode)
      return new Comparison(shown, this.last.profile, this.shownFunction);
    const profile = new Profile(new View(data, view.flags), new Selection(data, mode, data.whole));
    this.last = { shown: view, profile };
    return new Comparison(shown, profile, this.shownFunction);
  }
}

/** The amount that one sample of a part stands for. */
function sampleWeight({ view, mode, total, samples }: Profile, part: number): number {
  const { sampling, timed, resolution } = view.data;
  if (sampling.coarsest) return Math.min(sampling.coarsest, sampling.variance / Math.max(part, 1));
  const isCounted = timed && samples && !resolution && (mode === "cpu" || mode === "gil");
  return Math.max(sampling.period, isCounted ? total[0] / samples : 0);
}

export class Comparison {
  /** The other capture's figures, by the shown one's functions. */
  readonly byFunction = new Map<number, Figures>();
  private readonly showsBefore: boolean;
  private readonly before: Profile;
  private readonly after: Profile;
  private readonly scale: number;

  constructor(
    shown: Profile,
    readonly other: Profile,
    readonly shownFunction: number[],
  ) {
    const { side } = shown.view.data;
    this.showsBefore = side?.isBefore ?? false;
    [this.before, this.after] = this.showsBefore ? [shown, other] : [other, shown];
    const [before, after] = [this.before.total[0], this.after.total[0]];
    this.scale = side?.normalizes && before ? after / before : 1;
    for (const [func, figures] of other.byFunction)
      this.byFunction.set(shownFunction[func], figures);
  }

  change(shown: number, other: number): Change {
    const [base, after] = this.showsBefore ? [shown, other] : [other, shown];
    const scaled = base * this.scale;
    const variance =
      scaled * sampleWeight(this.after, after) +
      after * sampleWeight(this.before, base) * this.scale;
    const before = Math.round(scaled);
    const size = after - before;
    return { before, after, size, isNoise: Math.abs(size) <= NOISE_LIMIT * Math.sqrt(variance) };
  }
}

/** "+12.3 ms", or "~ +1.00 ms" within noise. */
export function changeText(unit: string, { size, isNoise }: Change): string {
  return size ? `${isNoise ? "~ " : ""}${size > 0 ? "+" : "−"}${amount(unit, Math.abs(size))}` : "";
}

export function describeChange(unit: string, change: Change): string {
  const { before, after, size, isNoise } = change;
  const share = before && size ? ` (${size > 0 ? "+" : ""}${percent(size, before)})` : "";
  const noise = isNoise && size ? ", which is within sampling noise" : "";
  return `${amount(unit, before)} before and ${amount(unit, after)} after${share}${noise}`;
}

/** One of style.css. As in the SVG, "much" is a change of a quarter or more. */
export function changeColour({ before, size, isNoise }: Change): string {
  if (isNoise) return "same";
  const degree = Math.abs(size) >= before / 4 ? "much-" : "";
  return degree + (size > 0 ? "more" : "less");
}
