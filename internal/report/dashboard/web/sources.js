// Sources, their revisions, and the bundles of each.

import { h, number, shortHash, some } from './dom.js';
import { sourceKey } from './failures.js';
import { sourceOf } from './fleet.js';
import { bar } from './rollouts.js';
import { allClear, href, isFiltered } from './route.js';
import { badge, glyph, lookOf, states } from './states.js';

// sourcesOf returns each source with its chosen bundles, worst first. With no filter, it includes those that have none.
export function sourcesOf({ fleet, rows, byCluster }, route) {
  const bundles = Map.groupBy(rows.filter((row) => !byCluster || row.total).map((row) => fleet.bundles[row.index]), sourceOf);
  const sources = fleet.sources
    .filter((source) => !isFiltered(route) || bundles.has(sourceKey(source)) || route.source === sourceKey(source))
    .map((source) => ({ ...source, bundles: bundles.get(sourceKey(source)) ?? [] }));
  return sources.sort((a, b) => states.indexOf(lookOf(a.state)) - states.indexOf(lookOf(b.state)));
}

export function sourcesView(sources) {
  return sources.length ? some(sources, 200, (source) => card(source, sources.length === 1 ? 500 : 6)) : h('p', { class: 'card empty' }, allClear('There are no sources'));
}

function card(source, limit) {
  const columns = ['Bundle', 'State', 'Progress', 'Ready', 'Digest', 'Changed in commit'];
  return h('section', { class: 'card source' },
    h('header', {}, h('h3', {}, source.name), h('span', { class: 'muted' }, `${source.kind} in ${source.namespace}`), badge(source.state || 'Unknown'),
      h('a', { href: href({ view: '', source: sourceKey(source) }), 'aria-label': `Show ${source.key} on the map` }, 'Show on the map')),
    h('p', { class: 'origin' }, h('span', {}, source.location), source.follows && h('code', {}, shortHash(source.follows)),
      h('span', {}, 'at ', h('code', { title: source.revision }, shortHash(source.revision) || 'no revision yet'))),
    (source.problems ?? []).map((problem) => h('p', { class: 'message' }, glyph('ErrApplied'), ` ${problem.reason}: ${problem.message}`)),
    !source.problems && !source.bundles.length && source.state !== 'Ready' && h('p', { class: 'message' }, source.message),
    source.bundles.length > 0 && h('table', { 'aria-label': `Bundles of ${source.key}` },
      h('thead', {}, h('tr', {}, columns.map((title) => h('th', { scope: 'col' }, title)))),
      h('tbody', {}, source.bundles.slice(0, limit).map(bundleRow))),
    source.bundles.length > limit && h('p', { class: 'more' }, h('a', { href: href({ source: sourceKey(source) }) }, `and ${number(source.bundles.length - limit)} more`)));
}

function bundleRow({ key, name, state, ready, desired, artifact = '', commit }) {
  return h('tr', {},
    h('th', { scope: 'row' }, h('a', { href: href({ view: '', bundles: key }) }, name)), h('td', {}, badge(state || 'Unknown')),
    h('td', {}, bar(ready, 0, desired)), h('td', {}, `${number(ready)}/${number(desired)}`),
    h('td', {}, h('code', { title: artifact }, shortHash(artifact.split('@').at(-1)))), h('td', {}, h('code', { title: commit }, shortHash(commit))));
}
