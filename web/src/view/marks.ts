// The shader that hides, tints and moves splats by their marks. It runs after the SH, which stay in view.
import { dyno, type GsplatModifier } from "@sparkjsdev/spark";
import { type DataArrayTexture, Vector3, Vector4 } from "three";

export const SHOWS = ["tint", "plain", "alone", "hidden", "confidence"] as const;
export type Show = (typeof SHOWS)[number];

export class Look {
  readonly show = dyno.dynoInt(0);
  /** A motion of the selected splats that has not been applied yet. */
  readonly turn = dyno.dynoVec4(new Vector4(0, 0, 0, 1));
  readonly scale = dyno.dynoFloat(1);
  readonly shift = dyno.dynoVec3(new Vector3());

  modifier(texture: DataArrayTexture): GsplatModifier {
    const marks = new dyno.DynoUsampler2DArray({ key: "marks", value: texture });
    const { show, turn, scale, shift } = this;
    const is = (name: Show) => SHOWS.indexOf(name);
    return dyno.dynoBlock({ gsplat: dyno.Gsplat }, { gsplat: dyno.Gsplat }, ({ gsplat }) => {
      return new dyno.Dyno({
        inTypes: {
          gsplat: dyno.Gsplat,
          marks: "usampler2DArray",
          show: "int",
          turn: "vec4",
          scale: "float",
          shift: "vec3",
        },
        outTypes: { gsplat: dyno.Gsplat },
        inputs: { gsplat, marks, show, turn, scale, shift },
        statements: ({ inputs: i, outputs }) =>
          dyno.unindentLines(/* glsl */ `
            Gsplat splat = ${i.gsplat};
            uint mark = texelFetch(${i.marks}, splatTexCoord(splat.index), 0).r;
            bool selected = mark >= 128u;
            if (mark == 0u || ${i.show} == (selected ? ${is("hidden")} : ${is("alone")})) splat.flags = 0u;
            float light = dot(clamp(splat.rgba.rgb, 0.0, 1.0), vec3(0.3, 0.55, 0.15));
            if (${i.show} == ${is("confidence")}) {
              float chance = float((mark & 127u) - 1u) / 126.0;
              vec3 low = mix(vec3(0.2, 0.26, 0.42), vec3(1.0, 0.85, 0.2), min(2.0 * chance, 1.0));
              splat.rgba.rgb = mix(low, vec3(1.0, 0.25, 0.63), max(2.0 * chance - 1.0, 0.0)) * (0.45 + 0.7 * light);
            } else if (selected && ${i.show} == ${is("tint")}) {
              splat.rgba.rgb = mix(splat.rgba.rgb, vec3(1.0, 0.2, 0.72) * (0.45 + 0.8 * light), 0.8);
            }
            if (selected) {
              splat.center = ${i.scale} * quatVec(${i.turn}, splat.center) + ${i.shift};
              splat.scales *= ${i.scale};
              splat.quaternion = quatQuat(${i.turn}, splat.quaternion);
            }
            ${outputs.gsplat} = splat;
          `),
      }).outputs;
    });
  }
}
