// Small helpers. Text only ever goes in as text nodes, so names and prompts cannot become markup.
import {
  Brush,
  CircleHelp,
  Contrast,
  Copy,
  createElement,
  Download,
  FlipVertical2,
  Focus,
  House,
  MousePointerClick,
  Move,
  Orbit,
  Palette,
  Pencil,
  Plane,
  Plus,
  Redo2,
  Search,
  SquareDashed,
  Trash2,
  Undo2,
  X,
} from "lucide";

const ICONS = {
  box: SquareDashed,
  brush: Brush,
  click: MousePointerClick,
  close: X,
  copy: Copy,
  export: Download,
  flip: FlipVertical2,
  fly: Plane,
  frame: Focus,
  help: CircleHelp,
  home: House,
  invert: Contrast,
  look: Orbit,
  move: Move,
  palette: Palette,
  pencil: Pencil,
  plus: Plus,
  redo: Redo2,
  search: Search,
  trash: Trash2,
  undo: Undo2,
};
export type Icon = keyof typeof ICONS;

export const icon = (name: Icon) => createElement(ICONS[name], { "aria-hidden": "true" });

export const find = <Kind extends Element = HTMLElement>(selector: string) =>
  document.querySelector(selector) as Kind;

export const input = (selector: string) => find<HTMLInputElement>(selector);

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children);
  return element;
}

export const iconButton = (name: Icon, label: string, onclick: () => void) =>
  make("button", { className: "icon", title: label, ariaLabel: label, onclick }, icon(name));

export const count = (value: number) => value.toLocaleString("en");

/** Calls `act` only when `value` is not what it was the last time. */
export function onChange(): (value: unknown, act: () => void) => void {
  let last: string | undefined;
  return (value, act) => {
    const now = JSON.stringify(value);
    if (now === last) return;
    last = now;
    act();
  };
}
