// Where the map's cells lie. A lane is a column on the screen: one cluster, or several if the fleet is wider than that.

import { noRank } from './states.js';

const narrowestLane = 15;
const usualLane = 22;
const widestLane = 28;

// layOut fits a selection to a width, or gives each cluster a lane if whole is false.
export function layOut(selection, width, whole) {
  const left = width < 600 ? 132 : width < 1200 ? 236 : 300;
  const room = Math.max(width - left - 8, usualLane);
  const groups = groupsOf(selection.columns);
  const lanesAt = (span) => groups.reduce((sum, group) => sum + Math.ceil(group.size / span), 0);
  const largest = groups.reduce((most, group) => Math.max(most, group.size), 1);
  let span = 1;
  if (whole && selection.columns.length * narrowestLane > room) {
    span = Math.min(Math.ceil((selection.columns.length * usualLane) / room), largest);
    while (span < largest && lanesAt(span) * (usualLane - 2) > room) span = Math.ceil(span * 1.02);
  }
  const lanes = [];
  for (const group of groups) {
    group.firstLane = lanes.length;
    for (let start = group.start, end = start + group.size; start < end; start += span) lanes.push({ start, end: Math.min(start + span, end) });
    group.endLane = lanes.length;
  }
  const fitting = Math.min(Math.floor(room / lanes.length), widestLane);
  // The heading has room for the clusters' names, at about seven pixels a letter.
  const longestName = span > 1 ? 0 : selection.fleet.clusters.reduce((most, { name }) => Math.max(most, name.length), 0);
  const top = Math.min(Math.max(32 + 7 * longestName, 112), 180);
  return { selection, groups, lanes, span, left, top, rowHeight: 22, laneWidth: fitting >= narrowestLane ? fitting : usualLane };
}

function groupsOf(columns) {
  const groups = [];
  columns.forEach(({ group }, start) => {
    if (groups.at(-1)?.name !== group) groups.push({ name: group, start, size: 0 });
    groups.at(-1).size++;
  });
  return groups;
}

// cellAt sums up a cell by the first of its clusters that is in the worst state, and by how many are in that state.
export function cellAt({ selection, lanes }, row, lane) {
  const { fleet, columns, ranks } = selection;
  const { index } = selection.rows[row];
  const { start, end } = lanes[lane];
  const codes = fleet.codes[index];
  let worst = start, rank = noRank, alike = 0;
  for (let i = start; i < end; i++) {
    const next = ranks[codes[columns[i].index]];
    if (next < rank) [worst, rank, alike] = [i, next, 0];
    if (next === rank) alike++;
  }
  const cluster = columns[worst].index;
  return { bundle: fleet.bundles[index], cluster: fleet.clusters[cluster], cause: fleet.causes[codes[cluster]], rank, alike, size: end - start };
}

// find returns the row and the lane of a bundle and a cluster, each of which is -1 if it is not on the map.
export function find({ selection, lanes }, bundle, cluster) {
  const { fleet, rows, columns } = selection;
  const column = columns.findIndex(({ index }) => fleet.clusters[index].key === cluster);
  return {
    row: rows.findIndex(({ index }) => fleet.bundles[index].key === bundle),
    lane: lanes.findIndex(({ start, end }) => start <= column && column < end),
  };
}
