// The widget of `geometry.draw`.

import { Editor } from "./editor.js";
import { Kernel } from "./kernel.js";

export default {
  render({ model, el }) {
    const kernel = new Kernel(model, el);
    const editor = new Editor(kernel);
    el.classList.add("xstrain");
    el.append(editor.element);
    kernel.follow(["editor"], () => editor.show(model.get("editor")));
  },
};
