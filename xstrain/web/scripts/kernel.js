// Sends the user's actions to the kernel, and marks the widget as busy until the last one is answered.

export class Kernel {
  #awaited = null;

  constructor(model, element) {
    Object.assign(this, { model, element });
    element.ariaBusy = "false";
  }

  get busy() {
    return this.#awaited !== null;
  }

  send(action, values = {}) {
    this.#awaited = Math.random().toString(36);
    this.element.ariaBusy = "true";
    this.model.send({ action, arguments: values, token: this.#awaited });
  }

  // Calls `draw` now, and once after each message that changes any of these traits.
  follow(traits, draw) {
    let due = false;
    const update = () => {
      due = false;
      if (this.model.get("answered") === this.#awaited) this.#awaited = null;
      draw();
      this.element.ariaBusy = String(this.busy);
    };
    for (const trait of [...traits, "answered"]) {
      this.model.on(`change:${trait}`, () => {
        if (!due) queueMicrotask(update);
        due = true;
      });
    }
    update();
  }
}
