// The page's table of splats: a mesh for the input and one for each edit's rows, with a mark for every row.
import { ExtSplats, SplatMesh, utils } from "@sparkjsdev/spark";
import { DataArrayTexture, Group, RedIntegerFormat, UnsignedByteType } from "three";
import { download } from "../link";
import type { Block, State } from "../protocol";
import { Look } from "./marks";

interface Loaded {
  mesh: SplatMesh;
  marks: Uint8Array;
  texture: DataArrayTexture;
}

export class Splats extends Group {
  readonly look = new Look();
  private loaded = new Map<string, Loaded>();

  /** Fetch what is missing, and then switch to the new blocks and marks in one go. */
  async update(state: State, marks: Uint8Array, progress: (share: number) => void) {
    const wanted = new Map<string, [Block, Uint8Array]>();
    let start = 0;
    for (const block of state.blocks) {
      const own = marks.subarray(start, start + block.count);
      start += block.count;
      if (own.some(Boolean)) wanted.set(block.key, [block, own]);
    }
    for (const [key, [block]] of wanted) {
      if (!this.loaded.has(key)) this.loaded.set(key, await this.load(block, state.scene.planes, progress));
    }
    for (const [key, { mesh, marks, texture }] of this.loaded) {
      const own = wanted.get(key)?.[1];
      if (own) {
        marks.set(own);
        texture.needsUpdate = true;
        this.add(mesh);
      } else {
        this.remove(mesh);
        mesh.dispose();
        texture.dispose();
        this.loaded.delete(key);
      }
    }
  }

  private async load(block: Block, planeCount: number, progress: (share: number) => void): Promise<Loaded> {
    const { width, height, depth, maxSplats } = utils.getTextureSize(block.count);
    const planes = Array.from({ length: planeCount }, () => new Uint32Array(4 * maxSplats));
    const bytes = planes.map((plane) => new Uint8Array(plane.buffer));
    await download(block.key, bytes, 16 * block.count, progress);
    const [places, shapes, sh1, sh2, sh3a, sh3b] = planes;
    const extra = { sh1, sh2, sh3a, sh3b };
    const extSplats = new ExtSplats({ extArrays: [places, shapes], numSplats: block.count, extra });

    const marks = new Uint8Array(maxSplats);
    const texture = new DataArrayTexture(marks, width, height, depth);
    texture.format = RedIntegerFormat;
    texture.type = UnsignedByteType;
    texture.internalFormat = "R8UI";
    const objectModifier = this.look.modifier(texture);
    return {
      mesh: new SplatMesh({ extSplats, objectModifier, editable: false, raycastable: false }),
      marks,
      texture,
    };
  }
}
