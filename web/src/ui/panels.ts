// The prompt, the selection's panel, the strip of views and the status line.
import type { Editor, Tool } from "../editor";
import type { State } from "../protocol";
import { count, find, input, make, onChange } from "./dom";
import { frameSelection, revealSelection } from "./framing";

const HINTS: Record<Tool, string> = {
  look: "Drag to orbit, right-drag to pan, double-click to orbit round a point",
  click: "Click to select, Shift-click to add, Ctrl-click to subtract. Drag to orbit, right-drag to pan",
  box: "Drag a box round an object. Shift adds, Ctrl subtracts. Alt-drag to orbit",
  brush: "Paint to add, hold Ctrl to subtract. [ and ] set the size. Alt-drag to orbit",
  move: "Drag the handles, or type numbers. 1 moves, 2 rotates, 3 scales",
};
const MODELS = {
  loading: "Loading the models",
  downloading: "Downloading the models, on the first run only",
  ready: "",
  failed: "The models did not load. The brush and edits still work",
};
const DOING: Record<string, string> = {
  delete: "Deleting",
  recolor: "Recolouring",
  move: "Moving",
  export: "Exporting",
  smaller: "Working out other readings",
  larger: "Working out other readings",
};

export function bindPrompt(editor: Editor) {
  const prompt = input("#prompt");
  find<HTMLFormElement>("#ask").onsubmit = (event) => event.preventDefault();
  prompt.onkeydown = async (event) => {
    if (event.key !== "Enter" || event.isComposing || !prompt.value.trim()) return;
    const [mode, before] = [editor.modeOf(event), editor.state.active];
    editor.viewer.canvas.focus();
    await editor.search(mode, { text: prompt.value });
    if (editor.state.active !== before && !editor.state.busy) revealSelection(editor);
  };
  editor.watch(() => {
    const hints = {
      new: "Name an object, such as “red mug”",
      add: "Name what to add",
      subtract: "Name what to subtract",
    };
    prompt.placeholder = hints[editor.mode];
  });
}

export function bindSelection(editor: Editor) {
  const slider = input("#looseness");
  let sliding = false;
  // One request at a time, and always the latest value.
  const slide = async () => {
    if (sliding) return;
    sliding = true;
    for (let value = Number.NaN; value !== slider.valueAsNumber; ) {
      value = slider.valueAsNumber;
      await editor.send({ do: "looseness", value });
    }
    sliding = false;
  };
  slider.oninput = slide;
  slider.ondblclick = () => {
    slider.valueAsNumber = 0.5;
    slide();
  };
  editor.watch(() => {
    const { entry, state, viewer } = editor;
    for (const panel of document.querySelectorAll("fieldset")) panel.disabled = !entry;
    if (!sliding) slider.valueAsNumber = entry?.looseness ?? 0.5;
    if (!entry) viewer.show = "tint";
    find("#confidence").textContent =
      state.strip.length && state.confidence !== null && state.busy?.do !== "search"
        ? `${Math.round(100 * state.confidence)}% confident`
        : "";
    find("#legend").hidden = viewer.show !== "confidence";
    find("#brush-options").hidden = editor.tool !== "brush";
  });
}

export function bindStrip(editor: Editor) {
  const whenNew = onChange();
  editor.watch(() => {
    const { strip } = editor.state;
    whenNew(strip, () => {
      const items = strip.map(({ picture, used, forward }, index) => {
        const label = `View ${index + 1}${used ? "" : ", whose mask was rejected"}. Click to look from there`;
        const onclick = () => frameSelection(editor, forward);
        const properties = { title: label, ariaLabel: label, className: used ? "" : "rejected", onclick };
        return make("li", {}, make("button", properties, make("img", { src: picture, alt: "" })));
      });
      find("#strip").replaceChildren(...items);
    });
  });
}

export function bindStatus(editor: Editor) {
  editor.watch(() => {
    const { state, entry } = editor;
    document.title = `${state.scene.name} – b3seg`;
    document.body.ariaBusy = `${Boolean(editor.pending || state.busy)}`;
    find("#scene-name").textContent = state.scene.name;
    find("#hint").textContent = HINTS[editor.tool];
    const models = find("#models");
    Object.assign(models, {
      textContent: MODELS[state.models.state],
      title: state.models.message,
      className: state.models.state,
    });
    find("#count").textContent = `${entry ? `${count(entry.splats)} of ` : ""}${count(state.splats)} splats`;
    find("#busy").hidden = !state.busy;
    find("#busy button").hidden = state.busy?.do !== "search";
    find("#busy-text").textContent = doing(state);
  });
}

function doing({ busy, models }: State) {
  if (busy?.do !== "search") return DOING[busy?.do ?? ""] ?? "Working";
  if (busy.waiting) return MODELS[models.state] || MODELS.loading;
  return busy.text ? `Looking for “${busy.text}”` : "Selecting";
}
