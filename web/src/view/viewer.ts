// Draws the scene, and only when something has changed.
import { SparkRenderer } from "@sparkjsdev/spark";
import { MathUtils, PerspectiveCamera, Scene, WebGLRenderer } from "three";
import type { View } from "../protocol";
import { SHOWS, type Show } from "./marks";
import { Rig } from "./rig";
import { Splats } from "./splats";

export class Viewer {
  readonly scene = new Scene();
  readonly camera = new PerspectiveCamera();
  readonly splats = new Splats();
  readonly rig = new Rig(() => this.refresh(true));
  private renderer: WebGLRenderer;
  private spark: SparkRenderer;
  private unsorted = false;
  private sorting = false;
  private undrawn = false;
  private requested = false;

  constructor(readonly canvas: HTMLCanvasElement) {
    this.renderer = new WebGLRenderer({ canvas, alpha: true, powerPreference: "high-performance" });
    // These make Spark follow the rules that scenes are trained by, and so match b3seg.render.
    this.spark = new SparkRenderer({
      renderer: this.renderer,
      autoUpdate: false,
      enableLod: false,
      accumExtSplats: true,
      sortRadial: false,
      maxStdDev: 3,
      maxPixelRadius: 4096,
      minAlpha: 1 / 255,
    });
    this.scene.add(this.spark, this.splats);
    new ResizeObserver(() => this.refresh(true)).observe(canvas);
  }

  set antialiasing(variance: number) {
    this.spark.blurAmount = variance;
    this.spark.preBlurAmount = variance ? 0 : 0.3;
  }

  get show(): Show {
    return SHOWS[this.splats.look.show.value];
  }

  set show(show: Show) {
    if (show === this.show) return;
    this.splats.look.show.value = SHOWS.indexOf(show);
    this.canvas.dataset.show = show;
    this.refresh();
  }

  /** For the server, in the canvas's CSS pixels. */
  get view(): View {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const { pose } = this.rig;
    const fov = MathUtils.radToDeg(
      2 * Math.atan((Math.tan(MathUtils.degToRad(pose.fov / 2)) * width) / height),
    );
    const shows = this.show === "alone" ? "selection" : this.show === "hidden" ? "rest" : "all";
    return { ...pose, fov, width, height, shows };
  }

  /** Sort and draw again. A moving camera does not wait for the sort. */
  refresh(atOnce = false) {
    this.unsorted = true;
    this.request(atOnce);
  }

  /** Draw again with the splats as they are. */
  redraw() {
    this.request(true);
  }

  private request(draw: boolean) {
    this.undrawn ||= draw;
    this.canvas.ariaBusy = "true";
    if (!this.requested) requestAnimationFrame(() => this.frame());
    this.requested = true;
  }

  private frame() {
    const { camera, canvas, renderer, scene } = this;
    this.requested = false;
    camera.aspect = canvas.clientWidth / canvas.clientHeight;
    this.rig.aim(camera);
    if (this.unsorted && !this.sorting) {
      this.unsorted = false;
      this.sorting = true;
      this.spark.update({ scene, camera }).finally(() => {
        this.sorting = false;
        this.redraw();
      });
    }
    if (this.undrawn) {
      const ratio = Math.min(devicePixelRatio, 2);
      const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
        Math.round(side * ratio),
      );
      if (width !== canvas.width || height !== canvas.height) renderer.setSize(width, height, false);
      renderer.render(scene, camera);
      this.undrawn = false;
    }
    canvas.ariaBusy = `${this.sorting || this.requested}`;
  }
}
