// Messages: a notice beside the work, or a cover over it when no work is possible.
import { address } from "../link";
import type { Notice } from "../protocol";
import { find, iconButton, make } from "./dom";

export function notify(notice?: Notice) {
  const box = find("#notice");
  box.hidden = !notice;
  if (!notice) return;
  const { kind, text, pictures = [], file } = notice;
  const body = make("div", {}, make("p", {}, text));
  if (pictures.length) {
    const closest = pictures.map((src) => make("img", { src, alt: "A candidate that was rejected" }));
    body.append(make("small", {}, "The closest matches"), make("div", { className: "pictures" }, ...closest));
  }
  if (file)
    body.append(
      make("a", { href: address(`exports/${encodeURIComponent(file)}`), download: file }, "Download a copy"),
    );
  box.dataset.kind = kind;
  box.replaceChildren(
    body,
    iconButton("close", "Dismiss", () => notify()),
  );
}

/** With no title, takes the cover away. */
export function cover(title?: string, text = "", progress?: number) {
  const box = find("#cover");
  box.hidden = !title;
  for (const part of document.querySelectorAll<HTMLElement>("header, main, aside"))
    part.inert = Boolean(title);
  find("#cover h2").textContent = title ?? "";
  find("#cover p").textContent = text;
  Object.assign(find("#cover progress"), { hidden: progress === undefined, value: progress ?? 0 });
}
