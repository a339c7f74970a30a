// Handles that shift, turn and scale the selection, and a preview of that until the server has done it.
import { MathUtils, Matrix4, Object3D, Quaternion, Vector3 } from "three";
import { TransformControls, type TransformControlsMode } from "three/addons/controls/TransformControls.js";
import type { Motion, Vector } from "../protocol";
import { vector } from "./rig";
import type { Viewer } from "./viewer";

/** A motion along the handles' axes, of which y is up. */
export interface Offsets {
  x: number;
  y: number;
  z: number;
  turn: number;
  scale: number;
}

export const STILL: Offsets = { x: 0, y: 0, z: 0, turn: 0, scale: 1 };

export class Gizmo {
  private controls: TransformControls;
  private base = new Object3D();
  private grip = new Object3D();

  constructor(
    private viewer: Viewer,
    dragged: (offsets: Offsets, released: boolean) => void,
  ) {
    this.controls = new TransformControls(viewer.camera, viewer.canvas);
    this.controls.setSpace("local");
    this.controls.addEventListener("axis-changed", () => viewer.redraw());
    this.controls.addEventListener("objectChange", () => dragged(this.offsets, false));
    this.controls.addEventListener("mouseUp", () => dragged(this.offsets, true));
    viewer.scene.add(this.base.add(this.grip), this.controls.getHelper());
  }

  get dragging() {
    return this.controls.dragging;
  }

  get mode() {
    return this.controls.mode;
  }

  set mode(mode: TransformControlsMode) {
    this.controls.setMode(mode);
    // An object turns only about up, and scales as a whole.
    this.controls.showX = this.controls.showZ = mode === "translate";
    this.viewer.redraw();
  }

  /** Put the handles on a point, or take them away. */
  place(point?: Vector) {
    if (!point && !this.controls.object) return;
    if (point) {
      const up = this.viewer.rig.up;
      const x = (Math.abs(up.x) < 0.9 ? new Vector3(1, 0, 0) : new Vector3(0, 1, 0))
        .projectOnPlane(up)
        .normalize();
      this.base.quaternion.setFromRotationMatrix(new Matrix4().makeBasis(x, up, x.clone().cross(up)));
      this.base.position.copy(vector(point));
      this.controls.attach(this.grip);
    } else this.controls.detach();
    this.viewer.redraw();
  }

  motion({ x, y, z, turn, scale }: Offsets): Motion {
    return {
      translate: new Vector3(x, y, z).applyQuaternion(this.base.quaternion).toArray(),
      rotate: turn,
      scale,
    };
  }

  preview(offsets: Offsets) {
    const { x, y, z, turn, scale } = offsets;
    const angle = MathUtils.degToRad(turn);
    if (!this.dragging) {
      this.grip.position.set(x, y, z);
      this.grip.quaternion.setFromAxisAngle(new Vector3(0, 1, 0), angle);
      this.grip.scale.setScalar(scale);
    }
    const rotation = new Quaternion().setFromAxisAngle(this.viewer.rig.up, angle);
    const pivot = this.base.position;
    const { look } = this.viewer.splats;
    look.turn.value.fromArray(rotation.toArray());
    look.scale.value = scale;
    look.shift.value.copy(pivot).applyQuaternion(rotation).multiplyScalar(-scale).add(pivot);
    look.shift.value.add(vector(this.motion(offsets).translate));
    this.viewer.refresh(true);
  }

  private get offsets(): Offsets {
    const { position, quaternion, scale } = this.grip;
    const turn = MathUtils.radToDeg(2 * Math.atan2(quaternion.y, quaternion.w));
    return { x: position.x, y: position.y, z: position.z, turn, scale: Math.max(scale.y, 0.01) };
  }
}
