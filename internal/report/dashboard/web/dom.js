// Building and updating elements. Text only ever becomes a text node or an attribute's value.

const svgTags = new Set(['svg', 'path', 'rect', 'line']);

export const byId = (id) => document.getElementById(id);

// printable shows the characters that would reorder or hide their neighbours as escapes, as the CLI does.
export const printable = (text) =>
  String(text).replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const number = new Intl.NumberFormat('en').format;

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

// h makes an element. Attributes and children that are false, empty or missing are left out.
export function h(tag, attributes, ...children) {
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, printable(value));
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(printable(child))));
}

// fill gives parent these children. It changes only what differs, so that a live update keeps focus and selection.
export function fill(parent, ...children) {
  const wanted = nodes(children);
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(next);
    else if (old.nodeName !== next.nodeName) old.replaceWith(next);
    else if (!old.isEqualNode(next)) update(old, next);
  });
}

function update(old, next) {
  if (old instanceof Text) {
    old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) old.setAttribute(name, value);
  fill(old, ...next.childNodes);
}

// some renders the first items of a list, and says how many it leaves out.
export function some(items, limit, render, tag = 'p') {
  return [items.slice(0, limit).map(render), items.length > limit && h(tag, { class: 'more' }, `and ${number(items.length - limit)} more`)];
}

// shortHash cuts each commit or digest in a text to twelve digits.
export const shortHash = (text = '') => text.replace(/(?:sha256:)?([0-9a-f]{12})[0-9a-f]{28,}/g, '$1');
