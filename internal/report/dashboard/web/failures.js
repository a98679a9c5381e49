// Failures, grouped by state and reason, and then by message.

import { count, h, number, some } from './dom.js';
import { allClear, href } from './route.js';
import { badge, glyph, lookOf, noRank, rankOf, readyRank } from './states.js';

// causesOf returns a group for each state and reason, worst and then largest first. Each of its variants is a message,
// with the rows that have it.
export function causesOf(selection) {
  const groups = new Map();
  for (const row of selection.fleet.partial ? selection.allRows : selection.rows) {
    for (const { state, reason = '', message = '', ...part } of causesIn(selection, row)) {
      const group = entry(groups, `${state} ${reason}`, { state, reason, count: 0, bundles: new Set(), variants: new Map() });
      const variant = entry(group.variants, message, { message, count: 0, parts: [] });
      group.count += part.count;
      group.bundles.add(selection.fleet.bundles[row.index]);
      variant.count += part.count;
      variant.parts.push({ index: row.index, ...part });
    }
  }
  return [...groups.values()].sort((a, b) => rankOf(a.state) - rankOf(b.state) || b.count - a.count);
}

function entry(map, key, empty) {
  if (!map.has(key)) map.set(key, empty);
  return map.get(key);
}

// Where the cells cannot be known, a Bundle's status still counts its causes.
function causesIn({ fleet, ranks, wants }, row) {
  if (fleet.partial) return (fleet.bundles[row.index].causes ?? []).filter(wants);
  const causes = [];
  row.byCode.forEach((n, code) => n && ranks[code] < readyRank && causes.push({ ...fleet.causes[code], count: n, code }));
  return causes;
}

// problemsOf returns what is wrong before any cluster: sources that do not build, and bundles that do not get out.
export function problemsOf({ fleet, rows, byCause, byCluster }, route) {
  if (byCause || byCluster) return [];
  const bundles = rows.map(({ index }) => fleet.bundles[index]);
  const wanted = (s) => (route.source ? route.source === sourceKey(s) : !route.bundles || bundles.some((b) => b.namespace === s.namespace && b.source === `${s.kind}/${s.name}`));
  return [
    ...fleet.sources.filter(wanted).flatMap((s) => (s.problems ?? []).map((problem) => ({ ...problem, subject: `${s.kind} ${s.name}`, link: { view: 'sources' } }))),
    ...bundles.filter((b) => rankOf(b.state) === noRank && lookOf(b.state).failure)
      .map((b) => ({ reason: b.reason ?? b.state, message: b.message, subject: `Bundle ${b.name}`, link: { view: '', bundles: b.key } })),
  ];
}

export const sourceKey = (source) => `${source.namespace}/${source.kind}/${source.name}`;

export const isFailure = (group) => lookOf(group.state).failure;

const variantsOf = (group) => [...group.variants.values()].sort((a, b) => !a.message - !b.message || b.count - a.count);

const onMap = (group) => href({ view: '', state: group.state, reason: group.reason });

export function failuresView(selection, causes, problems) {
  const [failing, waiting] = [causes.filter(isFailure), causes.filter((group) => !isFailure(group))];
  const card = (group) => causeCard(selection, group);
  return [
    !failing.length && !problems.length && h('p', { class: 'card empty' }, glyph('Ready'), allClear('Nothing is failing')),
    selection.fleet.partial && selection.byCluster && h('p', { class: 'more' }, 'These counts come from each Bundle’s status, and cover all its clusters.'),
    failing.length > 0 && [h('h2', {}, 'Failing on clusters'), some(failing, 50, card)],
    problems.length > 0 && [h('h2', {}, 'Sources and bundles'), some([...Map.groupBy(problems, (problem) => problem.reason)], 50, problemCard)],
    waiting.length > 0 && [h('h2', {}, 'Waiting'), some(waiting, 50, card)],
  ];
}

function causeCard(selection, group) {
  return h('section', { class: 'card cause' },
    h('header', {}, badge(group.state), h('h3', {}, group.reason !== group.state && group.reason),
      h('span', { class: 'muted' }, `${count(group.count, 'deployment')} of ${count(group.bundles.size, 'bundle')}`),
      h('a', { href: onMap(group), 'aria-label': `Show ${group.reason || group.state} on the map` }, 'Show on the map')),
    some(variantsOf(group), 5, (variant) => h('div', { class: 'variant' },
      h('b', {}, number(variant.count)),
      h('div', {},
        h('p', { class: 'message' }, variant.message || 'Other messages. A cell shows its own.'),
        variant.parts.length > 3 ? examples(selection, variant.parts) : variant.parts.map((part) => examples(selection, [part]))))));
}

// examples names the first few clusters that have a cause in any of parts, each as a link to one of its cells.
function examples({ fleet, columns }, parts) {
  const found = new Map(parts.flatMap((part) => (part.clusters ?? []).map((cluster) => [cluster, part])));
  for (const { index } of fleet.partial ? [] : columns) {
    const part = parts.find((part) => fleet.codes[part.index][index] === part.code);
    if (part) found.set(fleet.clusters[index].key, part);
  }
  const link = ([cluster, { index }]) => {
    const bundle = fleet.bundles[index].key;
    return h('a', { href: href({ bundle, cluster }), 'aria-label': `Explain ${bundle} on ${cluster}` }, cluster.split('/').at(-1));
  };
  const shown = [...found].slice(0, 6);
  const more = Math.max(found.size, ...parts.map((part) => part.count)) - shown.length;
  return h('p', { class: 'examples' }, h('span', {}, `${parts.length > 1 ? count(parts.length, 'bundle') : fleet.bundles[parts[0].index].name} on`),
    shown.map(link), more > 0 && h('span', {}, `and ${number(more)} more`));
}

function problemCard([reason, problems]) {
  return h('section', { class: 'card cause' },
    h('header', {}, glyph('ErrApplied'), h('h3', {}, reason)),
    some(problems, 10, (problem) => h('div', { class: 'variant' }, h('b', {}),
      h('div', {}, h('p', { class: 'message' }, problem.message),
        h('p', { class: 'examples' }, h('a', { href: href(problem.link) }, problem.subject), problem.path && h('span', {}, problem.path))))));
}

export function failuresDigest(causes, problems) {
  const line = (link, state, title, figure, detail) =>
    h('a', { class: 'brief', href: link }, glyph(state), h('b', {}, title), h('span', { class: 'muted' }, figure), h('p', {}, detail));
  const lines = [
    ...causes.filter(isFailure).map((group) => () => {
      const subject = group.bundles.size === 1 ? [...group.bundles][0].name : count(group.bundles.size, 'bundle');
      return line(onMap(group), group.state, group.reason || group.state, number(group.count), `${subject}: ${variantsOf(group)[0].message}`);
    }),
    ...problems.map((problem) => () => line(href({ view: 'failures' }), 'ErrApplied', problem.reason, '', `${problem.subject}: ${problem.message}`)),
  ];
  return h('section', { class: 'card' }, h('h2', {}, 'Failures by cause'),
    lines.length ? some(lines, 6, (render) => render()) : h('p', { class: 'empty' }, glyph('Ready'), allClear('Nothing is failing')));
}
