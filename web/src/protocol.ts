// The server's messages. src/b3seg/editor/commands.py and session.py are the other side.

export type Vector = [number, number, number];
export type Point = [number, number];
export type Mode = "new" | "add" | "subtract";

export interface Pose {
  eye: Vector;
  target: Vector;
  up: Vector;
  /** Vertical, in degrees. */
  fov: number;
}

/** Its `fov` is horizontal. */
export interface View extends Pose {
  width: number;
  height: number;
  shows: "all" | "selection" | "rest";
}

export interface Motion {
  translate: Vector;
  rotate: number;
  scale: number;
}

export type Plain =
  "stop" | "undo" | "redo" | "smaller" | "larger" | "grow" | "shrink" | "invert" | "deselect" | "flip";

export type Command =
  | { do: Plain }
  | { do: "search"; view: View; mode: Mode; text?: string; click?: Point; box?: number[] }
  | { do: "brush"; view: View; points: Point[]; radius: number; subtract: boolean; through: boolean }
  | { do: "looseness"; value: number }
  | { do: "activate" | "forget"; number: number }
  | { do: "rename"; number: number; name: string }
  | { do: "delete"; patch: boolean }
  | { do: "recolor"; color: string }
  | ({ do: "move"; duplicate?: boolean } & Motion)
  | { do: "export"; what: string; format: string };

export interface Entry {
  number: number;
  name: string;
  piece: string;
  looseness: number;
  draft: boolean;
  splats: number;
}

export interface Block {
  key: string;
  count: number;
}

export interface Notice {
  kind: "error" | "not-found" | "saved";
  text: string;
  pictures?: string[];
  file?: string;
}

export interface Bounds {
  centre: Vector;
  base: Vector;
  radius: number;
}

export interface State {
  revision: number;
  /** The revision of the marks. */
  marked: number;
  /** The ticket of the last command that was done. */
  done: number;
  scene: {
    name: string;
    fingerprint: string;
    antialiasing: number;
    planes: number;
    folder: string;
    formats: Record<string, Record<string, string>>;
  };
  home: Pose;
  models: { state: "loading" | "downloading" | "ready" | "failed"; message: string };
  busy: { do: Command["do"]; text: string | null; waiting: boolean } | null;
  notice: (Notice & { ticket: number }) | null;
  blocks: Block[];
  splats: number;
  objects: Entry[];
  active: number | null;
  confidence: number | null;
  strip: { picture: string; used: boolean; forward: Vector }[];
  readings: boolean;
  undo: string | null;
  redo: string | null;
}
