// A frame with the points of a tracing on it. It draws the state of `geometry.editor.Editor`, and sends it edits.

import { button, html, labelled, onKeys, svg } from "./dom.js";

const DRAG = 3; // screen pixels that tell a drag from a click
const HANDLE = 1 / 90; // a handle's radius, as a share of the view's longer side

export class Editor {
  #tool = "endocardium";
  #selected = null; // {name, point}
  #gesture = null;
  #wantedFrame = null;

  constructor(kernel) {
    this.kernel = kernel;
    this.image = svg("image", { preserveAspectRatio: "none" });
    this.marks = svg("g");
    this.picture = svg("svg", { class: "xs-picture", "aria-label": "Tracing" }, this.image, this.marks);
    this.picture.addEventListener("pointerdown", (event) => this.#press(event));
    this.picture.addEventListener("pointermove", (event) => this.#drag(event));
    this.picture.addEventListener("pointerup", () => this.#release());
    this.picture.addEventListener("pointercancel", () => (this.#gesture = null));
    this.picture.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });

    const input = (label, attributes) => html("input", { "aria-label": label, ...attributes });
    this.tools = html("div", { class: "xs-choices" });
    this.undo = button("Undo", () => this.#edit("undo"));
    this.thickness = input("Thickness", { type: "number", min: 0, step: 0.5 });
    this.thickness.onchange = () => this.#edit("thickness", { thickness: this.thickness.valueAsNumber || null });
    this.unit = html("span");
    this.level = html("select", { "aria-label": "Level" });
    this.level.onchange = () => this.#edit("level", { level: this.level.value || null });
    this.frame = input("Frame", { type: "range", min: 0, oninput: () => this.#chooseFrame() });
    this.frameNumber = html("output");
    this.message = html("p", { class: "xs-message", role: "status" });
    this.element = html(
      "div",
      { class: "xs-editor" },
      html("div", { class: "xs-bar" }, this.tools),
      html(
        "div",
        { class: "xs-zoom" },
        button("−", () => this.#zoom(1.4), { "aria-label": "Zoom out" }),
        button("+", () => this.#zoom(1 / 1.4), { "aria-label": "Zoom in" }),
      ),
      this.picture,
      html("div", { class: "xs-bar" }, labelled("Frame", this.frame, this.frameNumber)),
      html(
        "div",
        { class: "xs-bar" },
        button("Fit to image", () => this.#edit("fit")),
        button("Clear", () => this.#edit("clear", { name: this.#tool })),
        this.undo,
        labelled("Thickness", this.thickness, this.unit),
        labelled("Level", this.level),
      ),
      this.message,
    );
    onKeys(this.element, ({ key, ctrlKey, metaKey }) => {
      if (key === "z" && (ctrlKey || metaKey)) return () => this.#edit("undo");
      if (["Backspace", "Delete"].includes(key)) return () => this.#selected && this.#edit("remove", this.#selected);
    });
  }

  show(state) {
    const first = !this.state;
    this.state = state;
    if (first) {
      this.view = state.focus;
      this.tools.append(...Object.entries(state.tools).map(([name, label]) => this.#toolButton(name, label)));
      this.level.append(new Option("Unknown", ""), ...state.levels.map((level) => new Option(level)));
      this.level.parentElement.hidden = !state.levels.length;
      this.frame.max = state.frames - 1;
      this.frame.closest(".xs-bar").hidden = state.frames < 2;
      this.unit.textContent = state.unit;
    }
    if (this.kernel.busy) return; // an answer to an earlier edit would undo a later one on the screen
    const [x, y, width, height] = state.box;
    for (const [name, value] of Object.entries({ x, y, width, height, href: state.image })) {
      this.image.setAttribute(name, value);
    }
    this.frameNumber.value = state.frame;
    this.thickness.value = state.thickness ?? "";
    this.level.value = state.level ?? "";
    this.undo.disabled = !state.undoable;
    this.message.textContent = state.message;
    this.message.classList.toggle("xs-fault", state.fault);
    this.points = structuredClone(state.points);
    if (!this.#gesture) this.#drawMarks();

    if (this.#wantedFrame === state.frame) this.#wantedFrame = null;
    if (this.#wantedFrame === null) this.frame.value = state.frame;
    else this.#chooseFrame();
  }

  #toolButton(name, label) {
    const choose = () => {
      this.#tool = name;
      for (const other of this.tools.children) other.ariaPressed = String(other === element);
    };
    const element = button(label, choose, { class: `xs-tool xs-${name}`, "aria-pressed": name === this.#tool });
    return element;
  }

  #edit(change, values = {}) {
    this.#selected = null;
    this.kernel.send("edit", { change, ...values });
  }

  // One frame is asked for at a time, so that a quick slide leaves no queue behind it.
  #chooseFrame() {
    this.#wantedFrame = this.frame.valueAsNumber;
    if (!this.kernel.busy) this.#edit("frame", { frame: this.#wantedFrame });
  }

  #drawMarks() {
    this.picture.setAttribute("viewBox", this.view.join(" "));
    const r = HANDLE * Math.max(...this.view.slice(2));
    const lines = Object.entries(this.state.lines).map(([name, d]) => svg("path", { d, class: `xs-line xs-${name}` }));
    const handles = Object.entries(this.points).flatMap(([name, points]) =>
      points.map(([cy, cx], index) => {
        const handle = svg("circle", { cx, cy, r, class: `xs-handle xs-${name}` });
        Object.assign(handle.dataset, { name, index });
        handle.classList.toggle("xs-selected", String(this.#selected?.point) === String([cy, cx]));
        return handle;
      }),
    );
    this.marks.replaceChildren(...lines, ...handles);
  }

  #position({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.picture.getScreenCTM().inverse());
    return [y, x];
  }

  #press(event) {
    if (event.button || this.#wantedFrame !== null) return; // a point must belong to the frame that is seen
    const { name, index } = event.target.dataset;
    const handle = name && { name, index, element: event.target, point: this.points[name][index] };
    this.#gesture = { handle, start: event, at: this.#position(event), dragged: false };
    this.picture.setPointerCapture(event.pointerId);
  }

  #drag(event) {
    const gesture = this.#gesture;
    if (!gesture) return;
    gesture.dragged ||= Math.hypot(event.x - gesture.start.x, event.y - gesture.start.y) > DRAG;
    if (!gesture.dragged) return;
    const [down, across] = this.#position(event).map((value, axis) => value - gesture.at[axis]);
    if (gesture.handle) {
      const { point, element } = gesture.handle;
      gesture.to = [point[0] + down, point[1] + across];
      element.setAttribute("cy", gesture.to[0]);
      element.setAttribute("cx", gesture.to[1]);
    } else {
      this.view = [this.view[0] - across, this.view[1] - down, ...this.view.slice(2)];
      this.picture.setAttribute("viewBox", this.view.join(" "));
    }
  }

  // A point is named by where it was, since its index may have changed by the time the kernel hears of it.
  #release() {
    if (!this.#gesture) return;
    const { handle, dragged, at, to } = this.#gesture;
    this.#gesture = null;
    if (handle && dragged) {
      this.points[handle.name][handle.index] = to;
      this.#edit("move", { name: handle.name, point: handle.point, to });
    } else if (handle) this.#selected = { name: handle.name, point: handle.point };
    else if (!dragged) this.#edit("add", { name: this.#tool, point: at });
    this.#drawMarks();
  }

  #wheel(event) {
    if (!event.ctrlKey) return; // the wheel alone scrolls the notebook
    event.preventDefault();
    this.#zoom(event.deltaY > 0 ? 1.15 : 1 / 1.15, this.#position(event));
  }

  #zoom(factor, centre) {
    const [left, top, width, height] = this.view;
    const [y, x] = centre ?? [top + height / 2, left + width / 2];
    const whole = factor * width >= this.state.box[2] && factor * height >= this.state.box[3];
    const zoomed = [x + factor * (left - x), y + factor * (top - y), factor * width, factor * height];
    this.view = whole ? this.state.box : zoomed;
    this.#drawMarks();
  }
}
