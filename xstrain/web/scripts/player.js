// A loop with its Play button and slider. Every frame is in the page, so it needs no kernel.

import { button, html, labelled, svg } from "./dom.js";

// One plane. Its lines change only once its images are decoded, so the two are never a frame apart.
class Screen {
  constructor() {
    this.canvas = html("canvas");
    this.lines = svg("svg", { preserveAspectRatio: "none" });
    this.caption = html("figcaption");
    this.element = html("figure", { class: "xs-screen" }, this.canvas, this.lines, this.caption);
  }

  draw(plane, images, lines) {
    const [width, height] = plane.size;
    this.element.style.setProperty("--aspect", width / height);
    Object.assign(this.canvas, { width: images[0].width, height: images[0].height });
    for (const image of images) this.canvas.getContext("2d").drawImage(image, 0, 0, images[0].width, images[0].height);
    this.lines.setAttribute("viewBox", `0 0 ${width} ${height}`);
    const paths = Object.entries(lines).map(([name, d]) => svg("path", { d, class: `xs-line xs-${name}` }));
    this.lines.replaceChildren(...paths);
    this.caption.textContent = plane.title;
  }
}

function loaded(src) {
  return new Promise((resolve, onerror) => {
    const image = Object.assign(new Image(), { onload: () => resolve(image), onerror, src });
  });
}

export class Player {
  frame = 0;
  playing = false;
  onframe = () => {};
  onplane = () => {};
  #request = 0;
  #run = null;
  #inSight = true;

  // `loop` and `lines` are those of `plot.playback`. With `together` the planes stand side by side.
  constructor(loop, lines, { together = false } = {}) {
    Object.assign(this, { loop, lines, together });
    this.plane = together ? 0 : Math.floor(loop.planes.length / 2);
    this.screens = (together ? loop.planes : [null]).map(() => new Screen());
    this.toggle = button("Play", () => this.play(!this.playing), { class: "xs-play" });
    const slider = (label, count, oninput) =>
      html("input", { type: "range", max: count - 1, "aria-label": label, oninput: (e) => oninput(+e.target.value) });
    this.slider = slider("Frame of the loop", loop.captions.length, (frame) => {
      this.play(false);
      this.show(frame);
    });
    this.slices = slider("Slice", loop.planes.length, (plane) => {
      this.choose(plane);
      this.onplane(plane);
    });
    this.slices.value = this.plane;
    this.caption = html("output");
    this.element = html(
      "div",
      { class: "xs-player" },
      html("div", { class: "xs-screens" }, ...this.screens.map((screen) => screen.element)),
      html("div", { class: "xs-bar" }, this.toggle, this.slider, this.caption),
      loop.planes.length > this.screens.length ? html("div", { class: "xs-bar" }, labelled("Slice", this.slices)) : "",
    );
    new IntersectionObserver((sights) => (this.#inSight = sights.at(-1).isIntersecting)).observe(this.element);
  }

  choose(plane) {
    this.plane = this.slices.value = plane;
    this.show(this.frame);
  }

  async show(frame) {
    const request = ++this.#request;
    const shown = this.screens.map((_, index) => this.plane + index);
    this.frame = this.slider.value = frame;
    const images = await Promise.all(shown.map((n) => Promise.all(this.loop.planes[n].images[frame].map(loaded))));
    if (request !== this.#request) return;
    shown.forEach((n, index) => this.screens[index].draw(this.loop.planes[n], images[index], this.lines[n][frame]));
    this.caption.value = this.loop.captions[frame];
    this.element.dataset.frame = frame;
    this.onframe(frame);
  }

  // Frames follow the clock, so a slow computer skips some and the heart keeps its rate.
  async play(playing) {
    this.playing = playing;
    this.toggle.textContent = playing ? "Pause" : "Play";
    const run = (this.#run = playing ? {} : null);
    const { seconds, duration } = this.loop;
    const start = performance.now() / 1000 - seconds[this.frame];
    while (run && run === this.#run) {
      const now = (performance.now() / 1000 - start) % duration;
      const frame = seconds.findLastIndex((time) => time <= now + 1e-6);
      if (frame !== this.frame && this.#inSight) await this.show(frame);
      await new Promise((resolve) => (this.#inSight ? requestAnimationFrame(resolve) : setTimeout(resolve, 250)));
    }
  }
}
