// The fleet as the server describes it, and the part of it that the filters choose. Nothing here touches the page.

import { noRank, rankOf, readyRank, states } from './states.js';

// merge returns fleet with the parts of an event in place of its own.
export function merge(fleet, parts) {
  const next = { ...fleet, ...parts };
  for (const item of [parts.sources, parts.bundles, parts.clusters].flatMap((list) => list ?? [])) item.key = `${item.namespace}/${item.name}`;
  if (parts.clusters) next.labelKeys = [...new Set(parts.clusters.flatMap((cluster) => Object.keys(cluster.labels ?? {})))].sort();
  if (parts.cells) {
    next.causes = parts.cells.causes;
    next.codes = parts.cells.rows.map((runs) => expand(runs, next.clusters.length));
  }
  return next;
}

function expand(runs, length) {
  const codes = new Uint16Array(length);
  for (let i = 0, at = 0; i < runs.length; at += runs[i + 1], i += 2) codes.fill(runs[i], at, at + runs[i + 1]);
  return codes;
}

// named returns a test for part of a name. A whole NAMESPACE/NAME matches that item alone.
function named(items, text) {
  const wanted = text.trim().toLowerCase();
  if (items.some((item) => item.key === wanted)) return (item) => item.key === wanted;
  return (item) => (wanted.includes('/') ? item.key : item.name).includes(wanted);
}

// sourceOf names a bundle's source as the route does.
export const sourceOf = (bundle) => `${bundle.namespace}/${bundle.source}`;

const indexesOf = (items, keep) => items.flatMap((item, index) => (keep(item) ? index : []));

// select applies the route's filters. labelled holds the clusters that its label selector matches, if it has one.
//
// A row or column of the result has the index of its bundle or cluster, and the worst rank of its chosen cells. A row
// also counts its cells by code. ranks gives each code's rank, which is noRank if the filters leave it out.
export function select(fleet, route, labelled) {
  const chosen = route.state ? route.state.split(',') : [];
  const wants = (cause) => (!chosen.length || chosen.includes(cause.state)) && (!route.reason || cause.reason === route.reason);
  const ranks = Uint8Array.from(fleet.causes, (cause) => (wants(cause) ? rankOf(cause.state) : noRank));
  const bundleNamed = named(fleet.bundles, route.bundles);
  const clusterNamed = named(fleet.clusters, route.clusters);
  let rows = indexesOf(fleet.bundles, (b) => bundleNamed(b) && (!route.source || sourceOf(b) === route.source))
    .map((index) => ({ index, rank: noRank, byCode: new Uint32Array(fleet.causes.length), ready: 0, total: 0 }));
  let columns = indexesOf(fleet.clusters, (c) => clusterNamed(c) && (!labelled || labelled.has(c.key)))
    .map((index) => ({ index, rank: noRank, worstRow: 0, group: groupOf(fleet.clusters[index], route.group) }));
  let byState = states.map(() => 0);
  const plainRanks = fleet.causes.map((cause) => rankOf(cause.state));
  for (const row of rows) {
    scan(fleet.codes[row.index], row, columns, ranks);
    row.byCode.forEach((n, code) => {
      if (!n || plainRanks[code] === noRank) return;
      byState[plainRanks[code]] += n;
      row.total += n;
      row.ready += plainRanks[code] === readyRank ? n : 0;
      row.rank = Math.min(row.rank, ranks[code]);
    });
  }
  const allRows = rows;
  const byCluster = Boolean(labelled || route.clusters);
  if (fleet.partial && !byCluster) byState = countStatuses(rows.map(({ index }) => fleet.bundles[index]));
  const byCause = chosen.length > 0 || route.reason !== '';
  if (byCause) [rows, columns] = [rows, columns].map((list) => list.filter((item) => item.rank !== noRank));
  // The lists come in the order of their names, and sorting is stable. Clusters that fail alike end up side by side.
  if (route.sort !== 'name') {
    rows.sort((a, b) => a.rank - b.rank);
    columns.sort((a, b) => a.rank - b.rank || a.worstRow - b.worstRow);
  }
  columns.sort((a, b) => (a.group > b.group) - (a.group < b.group));
  return { fleet, rows, allRows, columns, ranks, byState, wants, byCause, byCluster };
}

// countStatuses counts by state what the Bundles' statuses say, which is more than the cells show of a partial fleet.
function countStatuses(bundles) {
  const byState = states.map(() => 0);
  for (const { ready, desired, causes = [] } of bundles) {
    byState[readyRank] += ready;
    for (const { state, count } of causes) if (rankOf(state) !== noRank) byState[rankOf(state)] += count;
    byState[rankOf('Unknown')] += causes.reduce((rest, { count }) => rest - count, desired - ready);
  }
  return byState;
}

function scan(codes, row, columns, ranks) {
  const { byCode } = row;
  for (const column of columns) {
    const code = codes[column.index];
    byCode[code]++;
    if (ranks[code] < column.rank) {
      column.rank = ranks[code];
      column.worstRow = row.index;
    }
  }
}

function groupOf(cluster, label) {
  if (!label) return cluster.namespace;
  return Object.hasOwn(cluster.labels ?? {}, label) ? `${label}=${cluster.labels[label]}` : `no ${label}`;
}
