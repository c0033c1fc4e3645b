// Making elements, and taking keys away from the notebook.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, label);
}

export function labelled(label, ...controls) {
  return html("label", {}, label, ...controls);
}

// `actionOf(event)` gives what a key does, if anything. JupyterLab would take A or R to add or change a cell.
export function onKeys(element, actionOf) {
  element.tabIndex = 0;
  element.dataset.lmSuppressShortcuts = "true";
  element.addEventListener("keydown", (event) => {
    if (event.target.matches("input[type=number], input[type=text], select")) {
      if (event.key === "Enter") element.focus({ preventScroll: true }); // commits the value, and frees the keys
      return;
    }
    if (event.target.matches("input") && event.key.startsWith("Arrow")) return;
    const action = actionOf(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}
