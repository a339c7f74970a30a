// Puts the page together, and keeps it in step with the server.
import { Editor } from "./editor";
import { Refusal } from "./link";
import type { Pose, State } from "./protocol";
import { actionsOf } from "./ui/actions";
import { bindControls } from "./ui/controls";
import { count, find, type Icon, icon, onChange } from "./ui/dom";
import { bindExport } from "./ui/export";
import { Mover } from "./ui/mover";
import { cover, notify } from "./ui/notices";
import { bindObjects } from "./ui/objects";
import { bindPrompt, bindSelection, bindStatus, bindStrip } from "./ui/panels";
import { bindPointer } from "./ui/pointer";
import { bindWalking } from "./ui/walking";
import { Viewer } from "./view/viewer";

const SAVED = "Your work is saved.";

function assemble(viewer: Viewer) {
  const editor = new Editor(viewer, notify);
  const mover = new Mover(editor);
  for (const bind of [bindSelection, bindPrompt, bindObjects, bindStrip, bindStatus]) bind(editor);
  bindPointer(editor, mover.gizmo);
  bindWalking(viewer.rig);
  bindControls(editor, actionsOf(editor, mover, bindExport(editor)));
  return editor;
}

/** A reload keeps the camera where it was. */
function openingPose({ scene, home }: State, viewer: Viewer): Pose {
  const key = () => `${scene.fingerprint} ${viewer.rig.pose.up}`;
  viewer.rig.pose = home;
  addEventListener("pagehide", () => sessionStorage.setItem(key(), JSON.stringify(viewer.rig.pose)));
  return JSON.parse(sessionStorage.getItem(key()) ?? "null") ?? home;
}

async function start() {
  for (const element of document.querySelectorAll<HTMLElement>("[data-icon]")) {
    element.prepend(icon(element.dataset.icon as Icon));
  }
  cover("Connecting");
  const canvas = find<HTMLCanvasElement>("#view");
  const viewer = new Viewer(canvas);
  const editor = assemble(viewer);
  const whenTurnedOver = onChange();
  canvas.addEventListener("webglcontextlost", () =>
    cover("The graphics card gave up", `${SAVED} Reload the page.`),
  );
  await editor.link.follow(
    async (state, marks) => {
      const before: State | undefined = editor.state;
      if (marks) {
        await viewer.splats.update(state, marks, (share) => {
          if (!before) cover(`Loading ${state.scene.name}`, `${count(state.splats)} splats`, share);
        });
        viewer.antialiasing = state.scene.antialiasing;
        viewer.refresh();
      }
      whenTurnedOver(state.home.up, () => {
        viewer.rig.pose = before ? state.home : openingPose(state, viewer);
      });
      if (before && state.notice && state.notice.ticket !== before.notice?.ticket) notify(state.notice);
      editor.state = state;
      editor.changed();
      if (marks) cover();
      if (!before) canvas.focus();
    },
    (forGood) =>
      forGood
        ? cover("The editor has been restarted", `${SAVED} Open the new address that b3seg edit printed.`)
        : cover(
            "Connection lost",
            `${SAVED} Trying again. If b3seg edit has stopped, start it and open its new address.`,
          ),
  );
}

start().catch((error) => {
  const needs = `The editor needs WebGL 2, and memory for the scene. ${error}`;
  cover("The scene cannot be drawn", error instanceof Refusal ? error.message : needs);
  throw error;
});
