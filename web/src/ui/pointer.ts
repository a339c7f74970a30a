// The mouse in the view: it moves the camera, or points at things with the current tool.
import type { Editor } from "../editor";
import { ask } from "../link";
import type { Point, Vector } from "../protocol";
import type { Gizmo } from "../view/gizmo";
import { input } from "./dom";
import { drawInk, type Sketch } from "./ink";

const SLOP = 4; // pixels that a click may wander
const MOST_POINTS = 5000;

export function bindPointer(editor: Editor, gizmo: Gizmo) {
  const { viewer } = editor;
  const { canvas, rig } = viewer;
  const sketches = new Set<Sketch>();
  let drag: { start: Point; last: Point; pans: boolean; moved: boolean; sketch?: Sketch } | undefined;
  let hover: Point | undefined;
  let clicks = 0; // in quick succession

  const radius = () => input("#brush-size").valueAsNumber;
  const draw = () =>
    drawInk(sketches, editor.tool === "brush" && hover ? { at: hover, radius: radius() } : undefined);
  const pointOf = ({ offsetX, offsetY }: MouseEvent): Point => [offsetX, offsetY];

  async function submit(sketch: Sketch) {
    const { kind, points, mode } = sketch;
    const [first, last] = [points[0], points[points.length - 1]];
    sketches.add(sketch);
    if (kind === "brush") {
      const options = {
        radius: sketch.radius,
        subtract: mode === "subtract",
        through: input("#through").checked,
      };
      const { view } = viewer;
      if (viewer.show === "plain") viewer.show = "tint";
      await editor.send({ do: "brush", view, points, ...options });
    } else if (kind === "click") await editor.search(mode, { click: first });
    else {
      const box = [Math.min, Math.max].flatMap((pick) => [pick(first[0], last[0]), pick(first[1], last[1])]);
      await editor.search(mode, { box });
    }
    sketches.delete(sketch);
    draw();
  }

  const click = (at: Point, event: MouseEvent | KeyboardEvent) =>
    submit({ kind: "click", points: [at], radius: 0, mode: editor.modeOf(event) });

  async function focus(pixel: Point) {
    const point = await editor.attempt(ask<Vector | null>("pick", { view: viewer.view, pixel }));
    if (!point) return;
    sketches.clear();
    draw();
    rig.focus(point);
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (gizmo.dragging || drag) return;
    const at = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
    drag = { start: at, last: at, pans: event.button === 2, moved: false };
    if (event.button === 0 && !event.altKey && (editor.tool === "box" || editor.tool === "brush")) {
      drag.sketch = { kind: editor.tool, points: [at], radius: radius(), mode: editor.modeOf(event) };
      sketches.add(drag.sketch);
    }
  });

  canvas.addEventListener("pointermove", (event) => {
    const at = pointOf(event);
    hover = at;
    if (drag && (drag.moved || Math.hypot(at[0] - drag.start[0], at[1] - drag.start[1]) > SLOP)) {
      const [across, down] = [0, 1].map((axis) => (at[axis] - (drag?.last[axis] ?? 0)) / canvas.clientHeight);
      if (drag.sketch) drag.sketch.points[Math.min(drag.sketch.points.length, MOST_POINTS - 1)] = at;
      else {
        sketches.clear(); // they were drawn for another view
        if (drag.pans) rig.pan(across, down);
        else rig.turn(across * (rig.flying ? 1.5 : 3.5), down * (rig.flying ? 1.5 : 3.5));
      }
      Object.assign(drag, { last: at, moved: true });
    }
    if (drag || editor.tool === "brush") draw();
  });

  canvas.addEventListener("pointerup", (event) => {
    if (!drag) return;
    const { sketch, moved, start } = drag;
    drag = undefined;
    if (sketch) submit(sketch.kind === "box" && !moved ? { ...sketch, kind: "click" } : sketch);
    else if (moved || event.button) return;
    else if (event.altKey) focus(start);
    else if (editor.tool === "click" && clicks < 2) click(start, event);
    if (sketch?.kind === "box" && !moved) sketches.delete(sketch);
  });

  const abandon = () => {
    if (drag?.sketch) sketches.delete(drag.sketch);
    drag = hover = undefined;
    draw();
  };
  canvas.addEventListener("pointercancel", abandon);
  canvas.addEventListener("pointerleave", abandon);
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("mousedown", (event) => {
    clicks = event.detail;
  });
  canvas.addEventListener("dblclick", (event) => {
    if (editor.tool !== "brush" && editor.tool !== "box") focus(pointOf(event));
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // A pinch on a trackpad arrives as small steps with Ctrl held.
      const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 6 : 1);
      sketches.clear();
      draw();
      rig.zoom(Math.exp(Math.max(-0.5, Math.min(0.5, pixels / 700))));
    },
    { passive: false },
  );
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") abandon();
    if (event.key === "Enter" && canvas.matches(".aiming"))
      click([canvas.clientWidth / 2, canvas.clientHeight / 2], event);
    else if (/^(Arrow|Enter)/.test(event.key)) canvas.classList.add("aiming");
  });
  canvas.addEventListener("keyup", (event) => event.key === "Tab" && canvas.classList.add("aiming"));
  for (const type of ["pointerdown", "blur"])
    canvas.addEventListener(type, () => canvas.classList.remove("aiming"));
  editor.watch(() => {
    canvas.dataset.tool = editor.tool;
    draw();
  });
}
