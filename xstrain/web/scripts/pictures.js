// The pictures of one output of a notebook: Bokeh's figures, and cines.

import { Player } from "./player.js";

// Every output carries BokehJS, and the first to be shown loads it for all. Any Bokeh of the user's own stays in place.
async function loadBokeh(compressed) {
  const bytes = Uint8Array.from(atob(compressed), (character) => character.charCodeAt(0));
  const source = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  const theirs = window.Bokeh;
  window.Bokeh = undefined;
  new Function(source).call(window);
  const ours = window.Bokeh;
  window.Bokeh = theirs;
  return ours;
}

async function showFigure(place, figure, compressed) {
  const loaded = (window.xstrainBokeh ??= {});
  const Bokeh = await (loaded[figure.version] ??= loadBokeh(compressed));
  await Bokeh.embed.embed_item(figure, place);
}

// The frame is remembered for as long as the browser's tab is open, so that a reload comes back to it.
async function showCine(place, { loop, lines }, key) {
  const player = new Player(loop, lines, { together: true });
  const { frame, playing } = JSON.parse(sessionStorage.getItem(key)) ?? { frame: 0, playing: false };
  const remember = () => sessionStorage.setItem(key, JSON.stringify({ frame: player.frame, playing: player.playing }));
  player.onframe = remember;
  player.element.addEventListener("click", remember);
  place.prepend(player.element);
  await player.show(frame);
  player.play(playing);
}

export function showPictures(id, { items, bokeh }) {
  for (const root of document.querySelectorAll(`[data-output="${id}"]:has(> .xs-inert)`)) {
    root.querySelector(".xs-inert").remove();
    root.querySelectorAll(".xs-place").forEach(async (place, index) => {
      const item = items[index];
      await (item.figure ? showFigure(place, item.figure, bokeh) : showCine(place, item, `${id}-${index}`));
      place.dataset.drawn = true;
    });
  }
}
