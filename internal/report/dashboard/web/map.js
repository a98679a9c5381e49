// The map's behaviour: scrolling, pointing, keys, and what a screen reader is told.

import { byId, count, fill, h, number } from './dom.js';
import { cellAt, find, layOut } from './lanes.js';
import { createPainter } from './paint.js';
import { amend, go } from './route.js';
import { glyph, noRank, states } from './states.js';

const grid = byId('grid');
const canvas = grid.querySelector('canvas');

let painter = createPainter(canvas);
let layout, route;
// cursor and pointed are a row and a lane. anchor names the cursor's cell, so that it stays there as the map changes.
let cursor = { row: 0, lane: 0 };
let anchor = { bundle: '', cluster: '' };
// anchored is false if the filters leave that cell out.
let anchored = false;
let pointed;

export function showMap(selection, nextRoute) {
  const opened = nextRoute.bundle && (nextRoute.bundle !== route?.bundle || nextRoute.cluster !== route?.cluster);
  const zoomed = nextRoute.zoom !== route?.zoom;
  route = nextRoute;
  if (opened) anchor = { bundle: route.bundle, cluster: route.cluster };
  grid.hidden = !selection.rows.length || !selection.columns.length;
  fill(byId('map-empty'), grid.hidden && whyEmpty(selection.fleet));
  if (grid.hidden) {
    layout = null;
    for (const id of ['caption', 'scale']) fill(byId(id));
    return;
  }
  arrange(selection);
  if (opened || zoomed) reveal();
  draw();
}

export function restyleMap() {
  painter = createPainter(canvas);
  draw();
}

function whyEmpty({ bundles, clusters }) {
  if (!clusters.length) return 'There are no clusters to show.';
  return bundles.length ? 'Nothing matches the filters.' : 'There are no bundles yet. Add a GitRepo, or run fleet apply.';
}

function arrange(selection) {
  layout = layOut(selection, grid.clientWidth, route.zoom !== 'clusters' && !route.cluster);
  const { lanes, left, top, laneWidth, rowHeight, span } = layout;
  Object.assign(byId('extent').style, { width: `${left + lanes.length * laneWidth + 8}px`, height: `${top + selection.rows.length * rowHeight + 8}px` });
  const found = find(layout, anchor.bundle, anchor.cluster);
  cursor = clamp({ row: found.row < 0 ? cursor.row : found.row, lane: found.lane < 0 ? cursor.lane : found.lane });
  anchored = found.row >= 0 && found.lane >= 0;
  pointed &&= clamp(pointed);
  grid.setAttribute('aria-rowcount', selection.rows.length);
  grid.setAttribute('aria-colcount', lanes.length);
  fill(byId('scale'), `${count(selection.rows.length, 'bundle')} × ${count(selection.columns.length, 'cluster')}`,
    span > 1 && `. A cell is the worst of up to ${number(span)}, outlined if under half have it`);
}

function clamp({ row, lane }) {
  const limit = (n, length) => Math.max(0, Math.min(n, length - 1));
  return { row: limit(row, layout.selection.rows.length), lane: limit(lane, layout.lanes.length) };
}

function draw() {
  if (!layout || !grid.clientWidth) return;
  const explained = route.bundle && route.bundle === anchor.bundle && route.cluster === anchor.cluster && anchored;
  const marked = explained || grid.matches(':focus-visible') ? cursor : null;
  painter(layout, { x: grid.scrollLeft, y: grid.scrollTop, width: grid.clientWidth, height: grid.clientHeight }, { pointed, cursor: marked });
  const shown = pointed ?? marked;
  const cell = shown && cellAt(layout, shown.row, shown.lane);
  fill(byId('caption'), cell?.cause.state && glyph(cell.cause.state), h('span', {}, cell ? describe(cell) : 'Choose a cell to see why it is in its state.'));
  announce();
}

function describe({ bundle, cluster, cause, rank, alike, size }) {
  const verdict = [cause.state ?? 'not targeted', cause.reason, cause.message].filter(Boolean).join(', ');
  if (size === 1) return `${bundle.name} on ${cluster.name}: ${verdict}`;
  if (rank === noRank) return `${bundle.name}: nothing to show on these ${number(size)} clusters`;
  return `${bundle.name} on ${number(alike)} of ${number(size)} clusters, such as ${cluster.name}: ${verdict}`;
}

// announce keeps one real cell in the grid, for screen readers: the cursor's.
function announce() {
  const id = `cell-${cursor.row}-${cursor.lane}`;
  const cell = h('div', { id, role: 'gridcell', 'aria-colindex': cursor.lane + 1 }, describe(cellAt(layout, cursor.row, cursor.lane)));
  if (byId(id)?.isEqualNode(cell)) return;
  byId('cursor').setAttribute('aria-rowindex', cursor.row + 1);
  byId('cursor').replaceChildren(cell);
  grid.setAttribute('aria-activedescendant', id);
}

function moveTo(place) {
  cursor = clamp(place);
  pointed = null;
  const { bundle, cluster } = cellAt(layout, cursor.row, cursor.lane);
  [anchor, anchored] = [{ bundle: bundle.key, cluster: cluster.key }, true];
  reveal();
  draw();
}

function reveal() {
  const { left, top, laneWidth, rowHeight } = layout;
  const nearest = (offset, start, size, room) => Math.min(Math.max(offset, start + size + 8 - room), start);
  grid.scrollLeft = nearest(grid.scrollLeft, cursor.lane * laneWidth, laneWidth, grid.clientWidth - left);
  grid.scrollTop = nearest(grid.scrollTop, cursor.row * rowHeight, rowHeight, grid.clientHeight - top);
}

// open explains the cell. Of several clusters it takes the worst, and shows it among its neighbours.
function open(place) {
  moveTo(place);
  go({ ...anchor, zoom: layout.span > 1 ? 'clusters' : route.zoom });
}

// nextTrouble goes along the rows, by step, to a failure that is not merely the cursor's own continued.
function nextTrouble(step) {
  const width = layout.lanes.length;
  const total = width * layout.selection.rows.length;
  let before = cellAt(layout, cursor.row, cursor.lane);
  for (let i = 1, start = cursor.row * width + cursor.lane; i < total; i++) {
    const at = (start + step * i + total) % total;
    const place = { row: Math.floor(at / width), lane: at % width };
    const cell = cellAt(layout, place.row, place.lane);
    if (states[cell.rank]?.failure && (cell.cause !== before.cause || cell.bundle !== before.bundle)) return place;
    before = cell;
  }
  return cursor;
}

function destination({ key, shiftKey, ctrlKey }) {
  const { row, lane } = cursor;
  const rows = Math.floor((grid.clientHeight - layout.top) / layout.rowHeight);
  const lanes = Math.floor((grid.clientWidth - layout.left) / layout.laneWidth);
  switch (key) {
    case 'ArrowLeft': return { row, lane: lane - (shiftKey ? lanes : 1) };
    case 'ArrowRight': return { row, lane: lane + (shiftKey ? lanes : 1) };
    case 'ArrowUp': return { row: row - (shiftKey ? rows : 1), lane };
    case 'ArrowDown': return { row: row + (shiftKey ? rows : 1), lane };
    case 'PageUp': return { row: row - rows, lane };
    case 'PageDown': return { row: row + rows, lane };
    case 'Home': return { row: ctrlKey ? 0 : row, lane: 0 };
    case 'End': return { row: ctrlKey ? Infinity : row, lane: Infinity };
    case 'n': case 'N': return nextTrouble(1);
    case 'p': case 'P': return nextTrouble(-1);
    default: return null;
  }
}

function placeOf({ offsetX, offsetY }) {
  if (!layout || offsetX < layout.left || offsetY < layout.top) return null;
  const row = Math.floor((offsetY - layout.top + grid.scrollTop) / layout.rowHeight);
  const lane = Math.floor((offsetX - layout.left + grid.scrollLeft) / layout.laneWidth);
  return row < layout.selection.rows.length && lane < layout.lanes.length ? { row, lane } : null;
}

grid.addEventListener('keydown', (event) => {
  if (!layout || event.altKey || event.metaKey || (event.ctrlKey && event.key.length === 1)) return;
  const place = destination(event);
  if (place) moveTo(place);
  else if (event.key === 'Enter' || event.key === ' ') open(cursor);
  else if (event.key.toLowerCase() === 'z') amend({ zoom: route.zoom ? '' : 'clusters', bundle: '', cluster: '' });
  else return;
  event.preventDefault();
});

function point(place) {
  if (place?.row === pointed?.row && place?.lane === pointed?.lane) return;
  pointed = place;
  canvas.classList.toggle('pointing', Boolean(place));
  draw();
}

canvas.addEventListener('pointermove', (event) => point(placeOf(event)));
canvas.addEventListener('pointerleave', () => point(null));
canvas.addEventListener('click', (event) => placeOf(event) && open(placeOf(event)));
for (const name of ['scroll', 'focus', 'blur']) grid.addEventListener(name, draw);
new ResizeObserver(() => {
  if (layout && grid.clientWidth) arrange(layout.selection);
  draw();
}).observe(grid);
