// Brings the page of an exam to life: it plays the loops, moves the curves' cursors and switches between strains.

import { Player } from "./player.js";

export class ExamPage {
  players = {};

  constructor(element) {
    this.element = element;
    element.addEventListener("click", ({ target }) => {
      if (!target.dataset.choose) return;
      target.closest("[data-part]").dataset.chosen = target.dataset.choose;
      this.#showChosen();
    });
  }

  card(name) {
    return this.element.querySelector(`[data-view="${name}"]`);
  }

  start(loops, lines) {
    this.stop();
    for (const [name, loop] of Object.entries(loops)) {
      const player = (this.players[name] = new Player(loop, lines[name]));
      player.onframe = (frame) => this.#moveCursors(name, loop.seconds[frame] / (loop.seconds.at(-1) || 1));
      this.card(name).querySelector(".xs-player-place").replaceChildren(player.element);
      player.show(0);
      player.play(!matchMedia("(prefers-reduced-motion)").matches);
    }
    this.#showChosen();
  }

  stop() {
    for (const player of Object.values(this.players)) player.play(false);
    this.players = {};
  }

  togglePlay() {
    const players = Object.values(this.players);
    const playing = players.some((player) => player.playing);
    for (const player of players) player.play(!playing);
  }

  // New results for the same images. The players and any editor stay as they are.
  update(page, lines) {
    const fresh = document.createRange().createContextualFragment(page);
    for (const part of this.element.querySelectorAll("[data-part]")) {
      part.replaceChildren(...(fresh.querySelector(`[data-part="${part.dataset.part}"]`)?.childNodes ?? []));
    }
    for (const [name, player] of Object.entries(this.players)) {
      player.lines = lines[name];
      player.show(player.frame);
    }
    this.#showChosen();
  }

  #showChosen() {
    for (const part of this.element.querySelectorAll("[data-part]:has([data-choose])")) {
      const chosen = part.dataset.chosen ?? part.querySelector("[data-choose]").dataset.choose;
      for (const tab of part.querySelectorAll("[data-choose]")) tab.ariaPressed = String(tab.dataset.choose === chosen);
      for (const chart of part.querySelectorAll("[data-direction]")) {
        chart.classList.toggle("xs-unchosen", chart.dataset.direction !== chosen);
      }
    }
  }

  #moveCursors(name, share) {
    for (const cursor of this.card(name)?.querySelectorAll(".xs-cursor") ?? []) {
      const x = (1 - share) * cursor.dataset.left + share * cursor.dataset.right;
      for (const end of ["x1", "x2"]) cursor.setAttribute(end, x);
    }
  }
}
