// Joins the actions to their buttons and keys, and lists them in the help.
import type { Editor } from "../editor";
import type { Action } from "./actions";
import { find, make } from "./dom";

const GESTURES: Record<string, [string, string][]> = {
  Camera: [
    ["Orbit", "Drag"],
    ["Orbit, with any tool", "Alt+Drag"],
    ["Pan", "Right drag"],
    ["Zoom", "Wheel"],
    ["Orbit round a point", "Alt+Click"],
    ["Select, and orbit round it", "Double click"],
    ["Orbit by keyboard", "Arrows"],
    ["Fly; Shift is faster", "W A S D"],
    ["Down and up", "Q E"],
  ],
  Select: [
    ["Add", "Shift+Click"],
    ["Subtract", "Ctrl+Click"],
    ["Click the middle of the view", "Enter"],
  ],
};

const shown = (keys: string) => (/Mac/.test(navigator.platform) ? keys.replace("Ctrl", "⌘") : keys);

/** Whether a key is meant for a field or a dialog. */
export function isTyping({ target, key }: KeyboardEvent) {
  const element = target as HTMLInputElement;
  if (find("dialog[open]") || find("main").inert) return true;
  return element.tagName === "INPUT" && (/^(text|number)$/.test(element.type) || key.startsWith("Arrow"));
}

function chord({ key, ctrlKey, metaKey, shiftKey, altKey }: KeyboardEvent) {
  const letter = /^[a-z]$/i.test(key);
  const held = [
    (ctrlKey || metaKey) && !altKey && "Ctrl",
    letter && altKey && "Alt",
    letter && shiftKey && "Shift",
  ];
  return [...held.filter(Boolean), letter ? key.toUpperCase() : key].join("+");
}

export function bindControls(editor: Editor, actions: Record<string, Action>) {
  const enabled = (action: Action) => Boolean(action.enabled ? action.enabled() : true);
  const run = (action: Action) => {
    if (enabled(action)) action.run();
    editor.changed();
  };
  for (const button of document.querySelectorAll<HTMLButtonElement>("[data-action]")) {
    const action = actions[button.dataset.action as string];
    button.onclick = () => run(action);
    if (!button.textContent) button.ariaLabel = action.label;
    editor.watch(() => {
      const keys = action.keys && `(${shown(action.keys[0])})`;
      button.title = [action.label, action.detail?.(), keys].filter(Boolean).join(" ");
      button.disabled = !enabled(action);
      if (action.pressed) button.ariaPressed = `${action.pressed()}`;
    });
  }
  addEventListener("keydown", (event) => {
    const action = Object.values(actions).find(({ keys }) => keys?.includes(chord(event)));
    if (!action || (isTyping(event) && (event.key !== "Escape" || find("dialog[open]")))) return;
    event.preventDefault();
    if (isTyping(event)) editor.viewer.canvas.focus();
    if (!event.repeat || /^[[\]]$/.test(event.key)) run(action);
  });
  fillHelp(Object.values(actions));
}

function fillHelp(actions: Action[]) {
  for (const group of new Set(actions.map((action) => action.group as string))) {
    const own = actions.flatMap((action) =>
      action.group === group && action.keys ? [[action.label, action.keys[0]]] : [],
    );
    const rows = [...(GESTURES[group] ?? []), ...own].map(([label, keys]) =>
      make("div", {}, make("dt", {}, label), make("dd", {}, make("kbd", {}, shown(keys)))),
    );
    find("#shortcuts").append(make("section", {}, make("h3", {}, group), make("dl", {}, ...rows)));
  }
}
