// Bringing the selection into view.
import type { Editor } from "../editor";
import { ask } from "../link";
import type { Vector } from "../protocol";
import { vector } from "../view/rig";

export async function frameSelection(editor: Editor, forward?: Vector) {
  const bounds = await editor.bounds();
  if (bounds) editor.viewer.rig.frame(bounds, forward && vector(forward));
  else editor.viewer.rig.pose = editor.state.home;
}

/** Words can find a thing behind the camera or behind a wall. Then look from where the search saw it. */
export async function revealSelection(editor: Editor) {
  const { camera, rig, view } = editor.viewer;
  const bounds = await editor.bounds();
  if (!bounds) return;
  const centre = vector(bounds.centre);
  const { x, y, z } = centre.clone().project(camera);
  if (Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) < 1) {
    const pixel = [((1 + x) * view.width) / 2, ((1 - y) * view.height) / 2];
    const point = await editor.attempt(ask<Vector | null>("pick", { view, pixel }));
    const front = camera.position.distanceTo(centre) - 2 * bounds.radius;
    if (!point || camera.position.distanceTo(vector(point)) > front) return;
  }
  const seen = editor.state.strip.find(({ used }) => used);
  rig.frame({ ...bounds, radius: 1.5 * bounds.radius }, seen && vector(seen.forward));
}
