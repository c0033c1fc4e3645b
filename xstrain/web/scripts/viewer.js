// The widget of `plot.viewer`, `plot.review` and `plot.explorer`: an exam, under controls that choose which.
// An element with `data-action` sends that action and its value to the kernel, and `data-key` is its key.

import { html, onKeys } from "./dom.js";
import { Editor } from "./editor.js";
import { ExamPage } from "./exam.js";
import { Kernel } from "./kernel.js";

class Viewer {
  #shown = {};
  #editor = null;

  constructor(model, element) {
    this.model = model;
    this.kernel = new Kernel(model, element);
    this.controls = html("nav");
    this.message = html("p", { class: "xs-message xs-fault", role: "alert" });
    this.exam = new ExamPage(html("div"));
    this.element = html("div", { class: "xs-viewer" }, this.controls, this.message, this.exam.element);
    element.classList.add("xstrain");
    element.append(this.element);

    element.addEventListener("click", ({ target }) => this.#act(target.closest("[data-action]:not(select)")));
    element.addEventListener("change", ({ target }) => this.#act(target.closest("select[data-action]")));
    onKeys(this.element, ({ key, target, repeat, ctrlKey, metaKey, altKey }) => {
      if (ctrlKey || metaKey || altKey) return;
      if (key === " " && !target.matches("button")) return () => this.exam.togglePlay();
      const controls = [...this.controls.querySelectorAll("[data-key]")];
      const control = controls.find(({ dataset }) => dataset.key.toLowerCase() === key.toLowerCase());
      return control && (() => repeat || this.#act(control));
    });
    this.kernel.follow(["controls", "message", "page", "loops", "lines", "editor"], () => this.#draw());
  }

  // A verdict is never queued behind another: it would fall on an exam that nobody has seen yet.
  #act(control) {
    if (!control || (this.kernel.busy && "key" in control.dataset)) return;
    const { action, value = control.value } = control.dataset;
    const values = value ? { value } : {};
    if (action === "correct") values.plane = this.exam.players[value].plane;
    if (["accept", "reject"].includes(action)) values.comment = this.controls.querySelector("[name=comment]").value;
    this.kernel.send(action, values);
    this.element.focus({ preventScroll: true }); // the control is about to be replaced
  }

  #changed(trait, value = this.model.get(trait)) {
    const changed = value !== this.#shown[trait];
    this.#shown[trait] = value;
    return changed;
  }

  #draw() {
    const [page, loops, lines, editor] = ["page", "loops", "lines", "editor"].map((trait) => this.model.get(trait));
    if (this.#changed("controls")) this.controls.innerHTML = this.model.get("controls");
    this.message.textContent = this.model.get("message");
    const [newExam, newPage, newLines] = [this.#changed("loops"), this.#changed("page"), this.#changed("lines")];
    if (newExam) {
      this.exam.element.innerHTML = page;
      this.exam.start(loops.views ?? {}, lines);
    } else if (newPage || newLines) this.exam.update(page, lines);
    if (this.#changed("editing", editor && `${editor.view} ${editor.plane}`) || newExam) this.#openEditor(editor);
    this.#editor?.show(editor);
  }

  #openEditor(state) {
    this.#editor?.element.closest(".xs-card").classList.remove("xs-editing");
    this.#editor?.element.remove();
    this.#editor = state && new Editor(this.kernel);
    for (const [value, player] of Object.entries(this.exam.players)) {
      player.onplane = (plane) => value === state?.view && this.kernel.send("correct", { value, plane });
    }
    if (!state) return;
    const card = this.exam.card(state.view);
    card.classList.add("xs-editing");
    card.querySelector(".xs-editor-place").append(this.#editor.element);
    if (!this.kernel.busy) this.exam.players[state.view].choose(state.plane);
  }
}

export default {
  render({ model, el }) {
    const viewer = new Viewer(model, el);
    return () => viewer.exam.stop();
  },
};
