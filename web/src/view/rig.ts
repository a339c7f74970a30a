// The camera's pose and its ways of moving. It works in the scene's own axes, at any scale.
import { MathUtils, type PerspectiveCamera, Vector3 } from "three";
import type { Bounds, Pose, Vector } from "../protocol";

const NEAR = 0.01; // of the way to the target, as in Camera.look_at
const STEEPEST = 0.02;

export const vector = (v: Vector) => new Vector3(...v);

export class Rig {
  private eye = new Vector3(0, 0, 1);
  private target = new Vector3();
  readonly up = new Vector3(0, 1, 0);
  private fov = 50;
  /** Whether a drag turns the head, and does not orbit. */
  flying = false;

  constructor(private moved: () => void) {}

  get pose(): Pose {
    return { eye: this.eye.toArray(), target: this.target.toArray(), up: this.up.toArray(), fov: this.fov };
  }

  set pose(pose: Pose) {
    this.eye = vector(pose.eye);
    this.target = vector(pose.target);
    this.up.copy(vector(pose.up));
    this.fov = pose.fov;
    this.moved();
  }

  get distance() {
    return this.eye.distanceTo(this.target);
  }

  get forward() {
    return this.target.clone().sub(this.eye).normalize();
  }

  get right() {
    const right = this.forward.cross(this.up);
    if (right.lengthSq() < 1e-12) right.set(this.up.y, this.up.z, -this.up.x).cross(this.up);
    return right.normalize();
  }

  /** Radians to the right and downwards. */
  turn(across: number, down: number) {
    const { forward, right, distance } = this;
    const tilt = forward.angleTo(this.up);
    forward.applyAxisAngle(right, tilt - MathUtils.clamp(tilt + down, STEEPEST, Math.PI - STEEPEST));
    forward.applyAxisAngle(this.up, -across).multiplyScalar(distance);
    if (this.flying) this.target.copy(this.eye).add(forward);
    else this.eye.copy(this.target).sub(forward);
    this.moved();
  }

  /** In heights of the picture. */
  pan(across: number, down: number) {
    const height = 2 * this.distance * Math.tan(MathUtils.degToRad(this.fov / 2));
    const upward = this.right.cross(this.forward);
    this.shift(this.right.multiplyScalar(-across).addScaledVector(upward, down).multiplyScalar(height));
  }

  zoom(factor: number) {
    const step = this.forward.multiplyScalar(this.distance * (1 - factor));
    if (this.flying) return this.shift(step);
    if (this.distance * factor > 1e-5 * this.target.length() + 1e-12) this.eye.add(step);
    this.moved();
  }

  /** In distances to the target. */
  walk(right: number, up: number, ahead: number) {
    const step = this.right.multiplyScalar(right).addScaledVector(this.up, up);
    this.shift(step.addScaledVector(this.forward, ahead).multiplyScalar(this.distance));
  }

  focus(point: Vector) {
    this.target = vector(point);
    this.moved();
  }

  frame({ centre, radius }: Bounds, forward = this.forward) {
    const distance = (1.2 * radius) / Math.sin(MathUtils.degToRad(this.fov / 2)) || this.distance;
    this.target = vector(centre);
    this.eye = vector(centre).addScaledVector(forward, -distance);
    this.moved();
  }

  aim(camera: PerspectiveCamera) {
    camera.position.copy(this.eye);
    camera.up.copy(this.right.cross(this.forward));
    camera.lookAt(this.target);
    camera.fov = this.fov;
    camera.near = NEAR * this.distance;
    camera.far = 1e7 * camera.near;
    camera.updateProjectionMatrix();
    camera.updateMatrixWorld();
  }

  private shift(step: Vector3) {
    this.eye.add(step);
    this.target.add(step);
    this.moved();
  }
}
