// The move tool: handles in the view, and the same motion as numbers.
import type { Editor } from "../editor";
import { Gizmo, type Offsets, STILL } from "../view/gizmo";
import { find, input, onChange } from "./dom";

const NAMES = Object.keys(STILL) as (keyof Offsets)[];
const field = (name: string) => input(`#motion [name=${name}]`);
const isStill = (offsets: Offsets) => NAMES.every((name) => offsets[name] === STILL[name]);

export class Mover {
  readonly gizmo: Gizmo;
  private offsets = STILL;
  private placings = 0;
  private applying = false;

  constructor(private editor: Editor) {
    this.gizmo = new Gizmo(editor.viewer, (offsets, released) => {
      this.set(offsets);
      if (released) this.apply();
    });
    const form = find<HTMLFormElement>("#motion");
    form.oninput = () => {
      if (!form.checkValidity()) return;
      this.offsets = {
        ...STILL,
        ...Object.fromEntries(NAMES.map((name) => [name, field(name).valueAsNumber])),
      };
      this.gizmo.preview(this.offsets);
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      this.apply();
    };
    const whenNew = onChange();
    editor.watch(() => {
      if (editor.tool === "move" && !editor.entry) editor.tool = "click";
      form.hidden = editor.tool !== "move";
      whenNew(!form.hidden && [editor.entry, editor.state.blocks, editor.state.home], () =>
        this.place(!form.hidden),
      );
    });
  }

  /** The copy lands beside the object, where it can be seen and moved on. */
  async duplicate() {
    const { editor } = this;
    const bounds = await editor.bounds();
    const translate = editor.viewer.rig.right.multiplyScalar(1.5 * (bounds?.radius ?? 0)).toArray();
    editor.tool = "move";
    await editor.send({ do: "move", translate, rotate: 0, scale: 1, duplicate: true });
  }

  private async apply() {
    const { offsets } = this;
    if (isStill(offsets) || this.applying) return;
    this.applying = true;
    this.gizmo.place();
    const { placings } = this;
    await this.editor.send({ do: "move", ...this.gizmo.motion(offsets) });
    this.applying = false;
    if (placings === this.placings) this.place(true); // it was refused
  }

  private async place(wanted: boolean) {
    const placing = ++this.placings;
    this.gizmo.place();
    if (!isStill(this.offsets)) this.set(STILL);
    const bounds = wanted && (await this.editor.bounds());
    if (!bounds || placing !== this.placings) return;
    this.gizmo.place(bounds.base);
    if (!isStill(this.offsets)) this.gizmo.preview(this.offsets);
  }

  private set(offsets: Offsets) {
    this.offsets = offsets;
    for (const name of NAMES) field(name).valueAsNumber = Number(offsets[name].toPrecision(3));
    this.gizmo.preview(offsets);
  }
}
