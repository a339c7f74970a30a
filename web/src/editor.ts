// What the parts of the page share: the server's state, and the choices that are this page's own.
import { Link, Refusal } from "./link";
import type { Command, Mode, Notice, State } from "./protocol";
import type { Viewer } from "./view/viewer";

export type Tool = "look" | "click" | "box" | "brush" | "move";
type Modifiers = Pick<KeyboardEvent, "shiftKey" | "ctrlKey" | "metaKey">;

export class Editor {
  readonly link = new Link();
  state!: State;
  tool: Tool = "click";
  mode: Mode = "new";
  /** This page's commands that are not done yet. */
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
    this.pending++;
    this.changed();
    await this.attempt(this.link.send(command));
    this.pending--;
    this.changed();
  }

  /** The answer; or nothing, and a notice that says why. */
  async attempt<Answer>(request: Promise<Answer>): Promise<Answer | undefined> {
    try {
      return await request;
    } catch (error) {
      this.notify({
        kind: "error",
        text: error instanceof Refusal ? error.message : "The server did not answer.",
      });
    }
  }

  search(mode: Mode, what: Pick<Extract<Command, { do: "search" }>, "text" | "click" | "box">) {
    const { view, show } = this.viewer;
    if (show === "plain" || (mode === "new" && show !== "confidence")) this.viewer.show = "tint";
    return this.send({ do: "search", view, mode, ...what });
  }
}
