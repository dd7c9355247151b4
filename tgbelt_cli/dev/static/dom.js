// Build elements. Text only ever becomes text nodes, and the page's policy forbids the other ways.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export function link(address, ...children) {
  if (!/^(https?|tg|mailto|tel):/i.test(address)) return element("span", { title: address }, ...children);
  return element("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

// Make part of a text act as a button. A real <button> would not wrap with the words around it.
export function pressable(node, press) {
  node.onclick = press;
  node.onkeydown = (event) => {
    if (event.target !== node || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    press(event);
  };
  return Object.assign(node, { role: "button", tabIndex: 0 });
}

// Run `redraw`. If that takes away what had the focus, give it to what took its place, or to `fallback()`.
export function keepingFocus(redraw, fallback) {
  const had = document.activeElement;
  redraw();
  if (!had || had === document.body || had.checkVisibility()) return;
  ((had.id && !had.isConnected && $(had.id)) || fallback()).focus({ preventScroll: true });
}

// Show `items` in `parent`, rebuilding only those that changed, so that selections and pictures stay.
export function reconcile(parent, items, build) {
  const old = new Map([...parent.children].map((node) => [node.source, node]));
  const nodes = items.map((item) => {
    const source = JSON.stringify(item);
    if (!old.has(source)) return Object.assign(build(item), { source });
    const node = old.get(source);
    old.delete(source);
    return node;
  });
  for (const node of [...parent.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, place) => {
    if (parent.children[place] !== node) parent.insertBefore(node, parent.children[place] ?? null);
  });
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
