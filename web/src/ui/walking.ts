// The keys that move the camera for as long as they are held. They go by place, so any layout works.
import type { Rig } from "../view/rig";
import { isTyping } from "./controls";

const MOVES: Record<string, (rig: Rig, step: number) => void> = {
  KeyW: (rig, step) => rig.walk(0, 0, step),
  KeyS: (rig, step) => rig.walk(0, 0, -step),
  KeyA: (rig, step) => rig.walk(-step, 0, 0),
  KeyD: (rig, step) => rig.walk(step, 0, 0),
  KeyQ: (rig, step) => rig.walk(0, -step, 0),
  KeyE: (rig, step) => rig.walk(0, step, 0),
  ArrowLeft: (rig, step) => rig.turn(-1.5 * step, 0),
  ArrowRight: (rig, step) => rig.turn(1.5 * step, 0),
  ArrowUp: (rig, step) => rig.turn(0, -1.5 * step),
  ArrowDown: (rig, step) => rig.turn(0, 1.5 * step),
};

export function bindWalking(rig: Rig) {
  const held = new Set<string>();
  let speed = 1;
  let last: number | undefined;
  const step = () => {
    const now = performance.now();
    const seconds = Math.min((now - (last ?? now - 16)) / 1000, 0.1);
    for (const code of held) MOVES[code](rig, 0.7 * speed * seconds);
    last = held.size ? now : undefined;
    if (held.size) requestAnimationFrame(step);
  };
  addEventListener("keydown", (event) => {
    speed = event.shiftKey ? 3 : 1;
    if (!(event.code in MOVES) || event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
    event.preventDefault();
    held.add(event.code);
    if (last === undefined) step();
  });
  addEventListener("keyup", (event) => {
    speed = event.shiftKey ? 3 : 1;
    held.delete(event.code);
  });
  addEventListener("blur", () => held.clear());
}
