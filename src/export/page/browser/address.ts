// Keeps the view in the address, so that reloading, Back and a link all bring it back.

/** One part of the view, as text. Its text at the start is left out of the address. */
export interface Setting {
  /** In place of that text. */
  initial?: string;
  get(): string;
  set(text: string): void;
}

export function parameters(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

export function numbers(text: string): number[] {
  return text ? text.split("_").map(Number).filter(Number.isFinite) : [];
}

export class Address {
  private readonly defaults: Record<string, string> = {};
  private timer = 0;
  private isLeaving = false;

  /** Settings are restored in their order, and then `show` is called. */
  constructor(
    private readonly settings: Record<string, Setting>,
    private readonly show: () => void,
  ) {
    for (const [name, setting] of Object.entries(settings))
      this.defaults[name] = setting.initial ?? setting.get();
    if (location.hash) this.restore();
    addEventListener("popstate", () => this.restore());
    for (const name of ["click", "dblclick", "mouseup", "change", "keydown", "input", "wheel"]) {
      addEventListener(name, (event) => {
        // What is typed or scrolled in one go is one step of the history.
        const isGradual = name === "wheel" || event.target instanceof HTMLInputElement;
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.save(), isGradual && name !== "change" ? 400 : 0);
      });
    }
  }

  /** Loads the page again with these settings. */
  leaveFor(settings: string[][]): void {
    this.isLeaving = true;
    history.pushState(null, "", `#${new URLSearchParams(settings)}`);
    location.reload();
  }

  private restore(): void {
    const given = parameters();
    for (const [name, setting] of Object.entries(this.settings))
      setting.set(given.get(name) ?? this.defaults[name]);
    this.show();
  }

  private save(): void {
    const changed = Object.entries(this.settings)
      .map(([name, setting]) => [name, setting.get()])
      .filter(([name, text]) => text !== this.defaults[name]);
    const text = String(new URLSearchParams(changed));
    if (!this.isLeaving && text !== String(parameters())) history.pushState(null, "", `#${text}`);
  }
}
