// Drawing the part of the map that is in view.

import { number, printable } from './dom.js';
import { cellAt } from './lanes.js';
import { lookOf, noRank, readyRank, states } from './states.js';

const groupBand = 24;

// createPainter reads the theme once: make another when that changes.
export function createPainter(canvas) {
  const style = getComputedStyle(canvas);
  const probe = canvas.appendChild(document.createElement('i'));
  const colours = new Map();
  // A canvas cannot resolve light-dark(), but an element can.
  const colour = (name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const tones = states.flatMap(({ tone }) => [tone, `${tone}-tint`]);
  for (const name of ['card', 'text', 'muted', 'line', 'hover', ...tones]) colours.set(name, colour(name));
  probe.remove();
  const pen = { context: canvas.getContext('2d'), colours, font: style.fontFamily, tiles: new Map() };
  return (layout, view, marks) => {
    pen.scale = devicePixelRatio;
    Object.assign(canvas, { width: Math.round(view.width * pen.scale), height: Math.round(view.height * pen.scale) });
    Object.assign(canvas.style, { width: `${view.width}px`, height: `${view.height}px` });
    pen.context.scale(pen.scale, pen.scale);
    pen.context.textBaseline = 'middle';
    paint(pen, { ...layout, ...view, ...inView(layout, view) }, marks);
  };
}

function inView({ selection, lanes, left, top, laneWidth, rowHeight }, { x, y, width, height }) {
  const range = (offset, room, size, limit) => {
    const first = Math.max(Math.floor(offset / size), 0);
    return Array.from({ length: Math.max(Math.min(Math.ceil((offset + room) / size), limit) - first, 0) }, (_, i) => first + i);
  };
  return {
    rowsInView: range(y, height - top, rowHeight, selection.rows.length),
    lanesInView: range(x, width - left, laneWidth, lanes.length),
    xOf: (lane) => left + lane * laneWidth - Math.round(x),
    yOf: (row) => top + row * rowHeight - Math.round(y),
  };
}

function paint(pen, map, { pointed, cursor }) {
  const { left, top, width, height, laneWidth, rowHeight, xOf, yOf } = map;
  const lit = pointed ?? cursor;
  within(pen, 0, top, width, height, () => {
    if (lit) box(pen, 'hover', 0, yOf(lit.row), width, rowHeight);
    for (const row of map.rowsInView) paintRowName(pen, map, row);
  });
  within(pen, left, 0, width, height, () => {
    if (lit) box(pen, 'hover', xOf(lit.lane), groupBand, laneWidth, yOf(map.selection.rows.length) - groupBand);
    paintLaneNames(pen, map);
  });
  within(pen, left - 1, top - 1, width, height, () => {
    for (const row of map.rowsInView) for (const lane of map.lanesInView) paintCell(pen, map, row, lane);
    if (!cursor) return;
    Object.assign(pen.context, { strokeStyle: pen.colours.get('text'), lineWidth: 2 });
    pen.context.beginPath();
    pen.context.roundRect(xOf(cursor.lane), yOf(cursor.row), laneWidth, rowHeight, 5);
    pen.context.stroke();
  });
  within(pen, left - 1, 0, width, height, () => paintGroups(pen, map));
}

function paintCell(pen, map, row, lane) {
  const { rank, alike, size, cause } = cellAt(map, row, lane);
  const [x, y] = [map.xOf(lane), map.yOf(row)];
  if (rank === noRank) {
    if (cause.state) box(pen, 'line', x + map.laneWidth / 2 - 2, y + map.rowHeight / 2 - 2, 4, 4);
    return;
  }
  const manner = rank !== readyRank && alike * 2 < size ? 'few' : 'most';
  pen.context.drawImage(tile(pen, states[rank], manner, map.laneWidth, map.rowHeight), x, y, map.laneWidth, map.rowHeight);
}

function paintRowName(pen, map, row) {
  const { fleet, rows } = map.selection;
  const { index, rank, ready, total } = rows[row];
  const bundle = fleet.bundles[index];
  const y = map.yOf(row) + map.rowHeight / 2;
  const look = total && !fleet.partial ? states[rank] : lookOf(bundle.state);
  // An offline cluster touches every row, and says little about any.
  pen.context.drawImage(tile(pen, look, look.name === 'Offline' && ready * 2 > total ? 'few' : 'most', 18, 18), 10, y - 9, 18, 18);
  let room = map.left - 44;
  if (map.left > 200) {
    const ratio = fleet.partial ? [bundle.ready, bundle.desired] : [ready, total];
    room -= 8 + write(pen, ratio.map(number).join('/'), map.left - 10, y, { colour: 'muted', size: 11, align: 'right' });
  }
  // A name stands alone where all bundles share a namespace.
  write(pen, fleet.bundles[0].namespace === fleet.bundles.at(-1).namespace ? bundle.name : bundle.key, 34, y, { room });
}

function paintLaneNames(pen, map) {
  const { fleet, columns } = map.selection;
  for (const lane of map.lanesInView) {
    const { start, end } = map.lanes[lane];
    pen.context.save();
    pen.context.translate(map.xOf(lane) + map.laneWidth / 2, map.top - 6);
    pen.context.rotate(-Math.PI / 2);
    const name = end - start === 1 ? fleet.clusters[columns[start].index].name : `${number(end - start)} clusters`;
    write(pen, name, 0, 0, { colour: 'muted', size: 11, room: map.top - groupBand - 8 });
    pen.context.restore();
  }
}

function paintGroups(pen, map) {
  for (const { name, size, firstLane, endLane } of map.groups) {
    const [start, end] = [map.xOf(firstLane), map.xOf(endLane)];
    if (end < map.left || start > map.width) continue;
    if (firstLane > 0) box(pen, 'muted', start - 0.5, 6, 1, map.yOf(map.selection.rows.length) - 6);
    const x = Math.max(start, map.left) + 5;
    const room = (endLane === map.lanes.length ? map.width : end) - x - 4;
    const used = write(pen, name, x, groupBand / 2 + 2, { weight: 600, room }) + 6;
    if (room - used > 40) write(pen, number(size), x + used, groupBand / 2 + 2, { colour: 'muted' });
  }
}

// tile returns the picture of a state. A failure is solid, unless few of the cell's clusters have it.
function tile(pen, state, manner, width, height) {
  const key = `${state.name} ${manner} ${width} ${height} ${pen.scale}`;
  if (pen.tiles.has(key)) return pen.tiles.get(key);
  const picture = Object.assign(document.createElement('canvas'), { width: Math.round(width * pen.scale), height: Math.round(height * pen.scale) });
  const context = picture.getContext('2d');
  const [strong, tint] = [state.tone, `${state.tone}-tint`].map((name) => pen.colours.get(name));
  const solid = state.failure && manner === 'most';
  context.scale(pen.scale, pen.scale);
  context.roundRect(1, 1, width - 2, height - 2, 3);
  Object.assign(context, { fillStyle: solid ? strong : manner === 'few' ? pen.colours.get('card') : tint, strokeStyle: state.tone === 'off' ? pen.colours.get('line') : strong });
  context.fill();
  if (manner === 'few') {
    context.beginPath();
    context.roundRect(1.5, 1.5, width - 3, height - 3, 3);
    context.stroke();
  }
  context.translate(width / 2 - 8, height / 2 - 8);
  // Ready is nearly every cell, and stays in the background.
  const quiet = state === states[readyRank];
  Object.assign(context, { strokeStyle: solid ? pen.colours.get('card') : strong, lineWidth: quiet ? 1.2 : 1.7, globalAlpha: quiet ? 0.8 : 1, lineCap: 'round', lineJoin: 'round' });
  context.stroke(new Path2D(state.glyph));
  pen.tiles.set(key, picture);
  return picture;
}

// write returns the width that it used. A text that is too long loses its middle, since names often differ at the end.
function write({ context, colours, font }, text, x, y, { colour = 'text', size = 12, weight = 400, align = 'left', room = Infinity }) {
  Object.assign(context, { font: `${weight} ${size}px ${font}`, fillStyle: colours.get(colour), textAlign: align });
  const whole = printable(text);
  let shown = whole;
  for (let keep = Math.min(whole.length, room / 4) | 0; context.measureText(shown).width > room; keep--) {
    if (keep < 2) return 0;
    shown = `${whole.slice(0, keep >> 1)}…${whole.slice(-((keep + 1) >> 1))}`;
  }
  context.fillText(shown, x, y);
  return context.measureText(shown).width;
}

function box({ context, colours }, colour, x, y, width, height) {
  context.fillStyle = colours.get(colour);
  context.fillRect(x, y, width, height);
}

function within({ context }, x, y, width, height, draw) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  draw();
  context.restore();
}
