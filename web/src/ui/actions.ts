// Everything that a button or a key can do. The buttons' tips and the help come from this list.
import type { Editor, Tool } from "../editor";
import type { Mode, Plain } from "../protocol";
import type { Show } from "../view/marks";
import { find, input } from "./dom";
import { frameSelection } from "./framing";
import type { Mover } from "./mover";

export interface Action {
  label: string;
  keys?: string[];
  /** The heading under which the help lists its keys. */
  group?: string;
  run: () => unknown;
  enabled?: () => unknown;
  pressed?: () => boolean;
  detail?: () => string | null;
}

export function actionsOf(editor: Editor, mover: Mover, openExport: () => void): Record<string, Action> {
  const { viewer } = editor;
  const selected = () => editor.entry;
  const command = (
    name: Plain,
    label: string,
    keys?: string[],
    enabled: () => unknown = selected,
  ): Action => ({
    label,
    keys,
    enabled,
    run: () => editor.send({ do: name }),
  });
  const tool = (name: Tool, label: string, keys?: string[]): Action => ({
    label,
    keys,
    pressed: () => editor.tool === name,
    run: () => {
      editor.tool = name;
    },
  });
  const mode = (name: Mode, label: string): Action => ({
    label,
    pressed: () => name === (editor.tool === "brush" && editor.mode === "new" ? "add" : editor.mode),
    enabled: () => name !== "new" || editor.tool !== "brush",
    run: () => {
      editor.mode = name;
    },
  });
  const show = (name: Show, label: string, keys?: string[]): Action => ({
    label,
    keys,
    enabled: selected,
    pressed: () => viewer.show === name,
    run: () => {
      viewer.show = viewer.show === name ? "tint" : name;
    },
  });
  const handles = (name: typeof mover.gizmo.mode, label: string, key: string): Action => ({
    label,
    keys: [key],
    enabled: selected,
    pressed: () => mover.gizmo.mode === name,
    run: () => {
      editor.tool = "move";
      mover.gizmo.mode = name;
    },
  });
  const resizeBrush = (factor: number) => () => {
    const size = input("#brush-size");
    size.valueAsNumber = size.valueAsNumber * factor + Math.sign(factor - 1);
  };

  return {
    ...grouped("Camera", {
      frame: { label: "Frame the selection", keys: ["F"], run: () => frameSelection(editor) },
      home: {
        label: "Opening view",
        keys: ["Shift+F"],
        run: () => {
          viewer.rig.pose = editor.state.home;
        },
      },
      fly: {
        label: "Fly, or orbit",
        keys: ["V"],
        pressed: () => viewer.rig.flying,
        run: () => {
          viewer.rig.flying = !viewer.rig.flying;
        },
      },
      flip: command("flip", "Upside down? Turn the view over", undefined, () => true),
      "tool-look": tool("look", "Only look around", ["O"]),
    }),
    ...grouped("Select", {
      prompt: { label: "Name an object", keys: ["/"], run: () => input("#prompt").select() },
      "tool-click": tool("click", "Click to select", ["C"]),
      "tool-box": tool("box", "Drag a box", ["R"]),
      "tool-brush": tool("brush", "Brush", ["B"]),
      narrower: { label: "Smaller brush", keys: ["["], run: resizeBrush(1 / 1.2) },
      wider: { label: "Larger brush", keys: ["]"], run: resizeBrush(1.2) },
      "mode-new": mode("new", "Start a new object"),
      "mode-add": mode("add", "Add to the selection (hold Shift)"),
      "mode-subtract": mode("subtract", "Subtract from the selection (hold Ctrl)"),
      smaller: command("smaller", "Smaller reading", [","], () => editor.state.readings),
      larger: command("larger", "Larger reading", ["."], () => editor.state.readings),
      shrink: command("shrink", "Shrink the edge", ["-"]),
      grow: command("grow", "Grow the edge", ["+", "="]),
      invert: command("invert", "Invert", ["Ctrl+I"]),
      deselect: command("deselect", "Deselect, to start another", ["N", "Ctrl+Shift+A"]),
      stop: {
        label: "Stop, and keep what is there",
        keys: ["Escape"],
        run: () => {
          if (editor.pending || editor.state.busy) return editor.send({ do: "stop" });
          editor.notify();
          if (editor.tool !== "look") editor.tool = "click";
        },
      },
    }),
    ...grouped("Show the selection", {
      "show-tint": show("tint", "Tinted"),
      "show-plain": show("plain", "Without its tint", ["T"]),
      "show-alone": show("alone", "Alone", ["I"]),
      "show-hidden": show("hidden", "Hidden", ["H"]),
      "show-confidence": show("confidence", "As a confidence map", ["M"]),
    }),
    ...grouped("Edit", {
      "tool-move": { ...tool("move", "Transform (1, 2, 3)"), enabled: selected },
      "toggle-move": {
        ...tool("move", "Move, rotate or scale"),
        run: () => {
          editor.tool = editor.tool === "move" ? "click" : "move";
        },
      },
      translate: handles("translate", "Move", "1"),
      rotate: handles("rotate", "Rotate", "2"),
      scale: handles("scale", "Scale", "3"),
      duplicate: { label: "Duplicate", keys: ["Ctrl+D"], enabled: selected, run: () => mover.duplicate() },
      recolor: {
        label: "Give it this colour",
        enabled: selected,
        run: async () => {
          await editor.send({ do: "recolor", color: input("#color").value });
          if (viewer.show !== "alone") viewer.show = "plain";
          editor.changed();
        },
      },
      delete: {
        label: "Delete",
        keys: ["Delete", "Backspace"],
        enabled: selected,
        run: () => editor.send({ do: "delete", patch: input("#patch").checked }),
      },
      undo: {
        ...command("undo", "Undo", ["Ctrl+Z"], () => editor.state.undo || editor.pending),
        detail: () => editor.state.undo,
      },
      redo: {
        ...command(
          "redo",
          "Redo",
          ["Ctrl+Shift+Z", "Ctrl+Y"],
          () => editor.state.redo || (editor.pending && editor.state.busy?.do !== "search"),
        ),
        detail: () => editor.state.redo,
      },
      export: { label: "Export", keys: ["Ctrl+E"], run: openExport },
      help: { label: "Shortcuts", keys: ["?"], run: () => find<HTMLDialogElement>("#help").showModal() },
      close: { label: "Close", run: () => find<HTMLDialogElement>("dialog[open]").close() },
    }),
  };
}

function grouped(group: string, actions: Record<string, Action>) {
  for (const action of Object.values(actions)) action.group = group;
  return actions;
}
