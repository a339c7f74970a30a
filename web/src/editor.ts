// What the parts of the page share: the server's state, and the choices that are this page's own.
import { ask, Link, Refusal } from "./link";
import type { Bounds, Command, Mode, Notice, State } from "./protocol";
import type { Viewer } from "./view/viewer";

export type Tool = "look" | "click" | "box" | "brush" | "move";
type Modifiers = Pick<KeyboardEvent, "shiftKey" | "ctrlKey" | "metaKey">;

export class Editor {
  readonly link = new Link();
  state!: State;
  tool: Tool = "click";
  mode: Mode = "new";
  /** This page's requests that are not done yet. */
  pending = 0;
  private watchers: (() => void)[] = [];

  constructor(
    readonly viewer: Viewer,
    readonly notify: (notice?: Notice) => void,
  ) {}

  get entry() {
    return this.state.objects.find((entry) => entry.number === this.state.active);
  }

  watch(watcher: () => void) {
    this.watchers.push(watcher);
  }

  changed() {
    if (this.state) for (const watcher of this.watchers) watcher();
  }

  modeOf({ shiftKey, ctrlKey, metaKey }: Modifiers): Mode {
    return ctrlKey || metaKey ? "subtract" : shiftKey ? "add" : this.mode;
  }

  async send(command: Command) {
    if (command.do !== "stop") this.notify();
    await this.attempt(this.link.send(command));
  }

  /** The answer; or nothing, and a notice that says why. */
  async attempt<Answer>(request: Promise<Answer>): Promise<Answer | undefined> {
    this.pending++;
    this.changed();
    try {
      return await request;
    } catch (error) {
      this.notify({
        kind: "error",
        text: error instanceof Refusal ? error.message : "The server did not answer.",
      });
    } finally {
      this.pending--;
      this.changed();
    }
  }

  bounds() {
    return this.attempt(ask<Bounds | null>("bounds"));
  }

  search(mode: Mode, what: Pick<Extract<Command, { do: "search" }>, "text" | "click" | "box">) {
    const { view, show } = this.viewer;
    if (show === "plain" || (mode === "new" && show !== "confidence")) this.viewer.show = "tint";
    return this.send({ do: "search", view, mode, ...what });
  }
}
