// The export dialog.
import type { Editor } from "../editor";
import { find, input, onChange } from "./dom";

/** Returns the function that opens it. */
export function bindExport(editor: Editor) {
  const dialog = find<HTMLDialogElement>("#export");
  const form = find<HTMLFormElement>("#export form");
  const format = find<HTMLSelectElement>("#export select");
  const what = () => input("#export :checked").value;
  const whenNew = onChange();
  const listFormats = () => {
    const formats = Object.entries(editor.state.scene.formats[what()]);
    whenNew(formats, () => format.replaceChildren(...formats.map(([name, ending]) => option(name, ending))));
  };
  form.onchange = listFormats;
  form.onsubmit = () => editor.send({ do: "export", what: what(), format: format.value });
  return () => {
    for (const choice of form.querySelectorAll("input")) {
      const possible = { scene: true, list: editor.state.objects.length }[choice.value] ?? editor.entry;
      choice.disabled = !possible;
    }
    if (input("#export :checked").disabled) input("#export [value=scene]").checked = true;
    const name = editor.entry?.draft === false ? `, “${editor.entry.name}”` : "";
    find("#export-object").textContent = `The selected object${name}`;
    find("#folder").textContent = `It goes in ${editor.state.scene.folder}. No file is replaced.`;
    listFormats();
    dialog.showModal();
  };
}

function option(name: string, ending: string) {
  return new Option(ending === `.${name.replace("-", ".")}` ? ending : `${ending} (${name})`, name);
}
