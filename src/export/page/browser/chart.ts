// A canvas that draws only the part of a tall picture that is scrolled into view.

import type { Func } from "./data";
import { element, showTooltip } from "./dom";
import { abbreviate, clip, clipMiddle } from "./text";

export const ROW = 18;
const CHARACTER_WIDTH = 7;

/** What all panels mark. */
export interface Emphasis {
  /** By function; undefined unless something is searched for. */
  matches: boolean[] | undefined;
  /** For the labels of events. */
  test?: (text: string) => boolean;
  selected: number;
}

function fitName(name: string, width: number): string {
  const room = Math.floor(width / CHARACTER_WIDTH);
  if (name.length <= room || room < 12) return name;
  return clipMiddle(abbreviate(name), room);
}

export class Chart {
  readonly context: CanvasRenderingContext2D;
  width = 0;
  /** The part of the picture that is in view. */
  top = 0;
  bottom = 0;
  private readonly canvas = element("canvas", "");
  private readonly picture = element("div", "", this.canvas);
  private colours = new Map<string, string>();
  private pen = "";

  constructor(
    readonly frame: HTMLElement,
    draw: () => void,
    describe: (x: number, y: number) => string[] | undefined,
  ) {
    this.context = this.canvas.getContext("2d") as CanvasRenderingContext2D;
    frame.append(this.picture);
    frame.addEventListener("scroll", draw);
    frame.addEventListener("focus", draw);
    frame.addEventListener("blur", draw);
    // Drawing can change the size, which an observer must not do itself.
    new ResizeObserver(() => requestAnimationFrame(draw)).observe(frame);
    this.canvas.addEventListener("mousemove", (event) =>
      showTooltip(event, describe(...this.point(event))),
    );
    this.canvas.addEventListener("mouseleave", (event) => showTooltip(event, undefined));
  }

  point(event: MouseEvent): [number, number] {
    const bounds = this.canvas.getBoundingClientRect();
    return [event.clientX - bounds.left, event.clientY - bounds.top + this.top];
  }

  get hasKeyboard(): boolean {
    return this.frame.matches(":focus-visible");
  }

  /** Clears the canvas, for a picture of this height. */
  begin(height: number): void {
    const { canvas, context, frame } = this;
    if (this.picture.style.height !== `${height}px`) {
      this.picture.style.height = `${height}px`;
      canvas.style.height = "0";
    }
    const shown = Math.min(frame.clientHeight, height);
    [this.width, this.top, this.bottom] = [
      frame.clientWidth,
      frame.scrollTop,
      frame.scrollTop + shown,
    ];
    [canvas.style.width, canvas.style.height] = [`${this.width}px`, `${shown}px`];
    const [across, down] = [this.width, shown].map((size) => Math.floor(size * devicePixelRatio));
    if (canvas.width === across && canvas.height === down) context.reset();
    else [canvas.width, canvas.height] = [across, down];
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -this.top);
    context.font = '11.5px "DejaVu Sans Mono", Menlo, Consolas, monospace';
    context.textBaseline = "middle";
    [this.colours, this.pen] = [new Map(), ""];
  }

  reveal(top: number, bottom: number): void {
    const { frame } = this;
    frame.scrollTop = Math.min(Math.max(frame.scrollTop, bottom - frame.clientHeight), top);
  }

  /** `name` is that of a colour in style.css. */
  private colour(name: string): string {
    const colour =
      this.colours.get(name) ?? getComputedStyle(this.frame).getPropertyValue(`--${name}`);
    this.colours.set(name, colour);
    return colour;
  }

  /** Setting a style has the browser parse it. */
  private choose(colour: string): void {
    if (colour !== this.pen) this.context.fillStyle = this.colour(colour);
    this.pen = colour;
  }

  fill(colour: string, x: number, y: number, width: number, height: number): void {
    this.choose(colour);
    this.context.fillRect(x, y, width, height);
  }

  outline(colour: string, x: number, y: number, width: number, height: number): void {
    this.context.strokeStyle = this.colour(colour);
    this.context.lineWidth = 1.5;
    this.context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 1.5, 0), height - 1.5);
  }

  /** `y` is the middle of the line. */
  text(colour: string, text: string, x: number, y: number, width: number): void {
    const room = Math.floor(width / CHARACTER_WIDTH);
    if (room < 3) return;
    this.choose(colour);
    this.context.fillText(clip(text, room), x, y, width);
  }

  /** One frame of a stack. */
  box(
    func: Func,
    id: number,
    emphasis: Emphasis,
    x: number,
    y: number,
    width: number,
    { height = ROW, suffix = "", tint = func.kind } = {},
  ): void {
    const matches = emphasis.matches?.[id];
    const drawn = width > 3 ? width - 1 : width;
    const searched = matches ? ["match", "match-label"] : ["blocked", "text"];
    const [colour, labelColour] = emphasis.matches ? searched : [tint, "frame-text"];
    this.fill(colour, x, y, drawn, height - 1);
    const fits = (func.label.length + func.place.length + 4) * CHARACTER_WIDTH < width;
    const text =
      fits && func.place ? `${func.label}  ${func.place}` : fitName(func.label, width - 8);
    this.text(labelColour, suffix ? func.label + suffix : text, x + 4, y + height / 2, width - 8);
    if (id && id === emphasis.selected && width > 8) this.outline("text", x, y, drawn, height - 1);
  }
}
