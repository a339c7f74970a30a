// The list of objects.
import type { Editor } from "../editor";
import type { Entry } from "../protocol";
import { count, find, iconButton, make, onChange } from "./dom";

export function bindObjects(editor: Editor) {
  const list = find("#objects");
  const whenNew = onChange();
  editor.watch(() => {
    const { objects, active } = editor.state;
    find("#no-objects").hidden = objects.length > 0;
    whenNew([objects, active], () => {
      const focused = list.contains(document.activeElement);
      list.replaceChildren(...objects.map((entry) => row(editor, entry, entry.number === active)));
      const current = list.querySelector<HTMLElement>("[aria-current=true]");
      current?.scrollIntoView({ block: "nearest" });
      if (focused) (current ?? editor.viewer.canvas).focus();
    });
  });
}

function row(editor: Editor, { number, name, draft, splats }: Entry, active: boolean) {
  const title = draft ? "Name or correct it to keep it in the list" : name;
  const button = make(
    "button",
    { className: draft ? "name draft" : "name", title, ariaCurrent: `${active}` },
    make("span", {}, name),
    make("small", {}, count(splats)),
  );
  const rename = () => {
    const field = make("input", { value: name, maxLength: 200, ariaLabel: "Name", spellcheck: false });
    const finish = (keep: boolean) => {
      field.onblur = null;
      field.replaceWith(button);
      if (keep && field.value.trim()) editor.send({ do: "rename", number, name: field.value });
    };
    field.onblur = () => finish(field.value !== name);
    field.onkeydown = (event) => {
      if (event.isComposing || (event.key !== "Enter" && event.key !== "Escape")) return;
      event.stopPropagation();
      event.preventDefault();
      finish(event.key === "Enter");
      button.focus();
    };
    button.replaceWith(field);
    field.select();
  };
  button.onclick = () => active || editor.send({ do: "activate", number });
  button.ondblclick = rename;
  button.onkeydown = (event) => {
    if (event.key === "F2") rename();
  };
  return make(
    "li",
    {},
    button,
    iconButton("pencil", "Rename (F2)", rename),
    iconButton("close", "Remove from the list; its splats stay", () => editor.send({ do: "forget", number })),
  );
}
