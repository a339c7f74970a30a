// What is drawn over the scene while the user points: a box, a stroke, the brush's ring.
import type { Mode, Point } from "../protocol";
import { find } from "./dom";

export interface Sketch {
  kind: "click" | "box" | "brush";
  points: Point[];
  radius: number;
  mode: Mode;
}

export function drawInk(sketches: Iterable<Sketch>, ring?: { at: Point; radius: number }) {
  const canvas = find<HTMLCanvasElement>("#ink");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineCap = pen.lineJoin = "round";
  const outline = (colour: string) => {
    for (const [style, width] of [
      ["#0009", 3.5],
      [colour, 1.5],
    ] as const) {
      pen.strokeStyle = style;
      pen.lineWidth = width;
      pen.stroke();
    }
  };
  for (const { kind, points, radius, mode } of sketches) {
    const colour = mode === "subtract" ? "#58b8ff" : "#ff40a0";
    const [[x, y], [lastX, lastY]] = [points[0], points[points.length - 1]];
    pen.beginPath();
    if (kind === "brush") {
      pen.moveTo(x, y);
      for (const point of points) pen.lineTo(...point);
      pen.strokeStyle = `${colour}66`;
      pen.lineWidth = 2 * radius;
      pen.stroke();
      continue;
    }
    if (kind === "box") pen.rect(x, y, lastX - x, lastY - y);
    else pen.arc(x, y, 5, 0, 2 * Math.PI);
    pen.fillStyle = kind === "box" ? `${colour}22` : colour;
    pen.fill();
    outline("#fff");
  }
  if (ring) {
    pen.beginPath();
    pen.arc(...ring.at, ring.radius, 0, 2 * Math.PI);
    outline("#fff");
  }
}
