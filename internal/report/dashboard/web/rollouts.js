// Rollouts, by partition.

import { count, h, number, shortHash, some } from './dom.js';
import { allClear, href } from './route.js';
import { badge, glyph, lookOf } from './states.js';

const ownReasons = ['RolloutFailed', 'RolledBack', 'Undone'];

// rolloutsOf returns the chosen bundles that are on their way, stalled ones first, and the staged ones that have arrived.
export function rolloutsOf({ fleet, rows, byCluster }) {
  const bundles = rows.filter((row) => !byCluster || row.total).map((row) => fleet.bundles[row.index]).filter((bundle) => bundle.rollout?.digest);
  // A bundle that goes to all clusters at once is on its way while some have yet to install it. The rest is a failure.
  const moving = ({ staged, rollout, causes = [] }) =>
    ownReasons.includes(rollout.reason) || (staged ? rollout.partitions.some((p) => p.state !== 'Done') : causes.some(({ state }) => !lookOf(state).failure));
  return {
    active: bundles.filter(moving).sort((a, b) => b.rollout.stalled - a.rollout.stalled || !a.staged - !b.staged),
    done: bundles.filter((bundle) => bundle.staged && !moving(bundle)),
  };
}

// bar is solid for clusters that are Ready, and hatched for those that have been sent the version.
export function bar(ready, updated, total) {
  const share = (n) => `${(100 * Math.min(n, total)) / (total || 1)}%`;
  return h('svg', { class: 'bar', 'aria-hidden': 'true' },
    h('line', { class: 'updated', x1: 0, x2: share(updated), y1: '50%', y2: '50%' }), h('rect', { class: 'ready', width: share(ready), height: '100%' }));
}

const partitionBar = ({ ready = 0, updated = 0, count = 0 }) => bar(ready, updated, count);
const ratio = ({ ready = 0, count = 0 }) => `${number(ready)}/${number(count)}`;

export function rolloutsView({ active, done }) {
  return [
    active.length ? [h('h2', {}, 'Under way'), some(active, 100, card)] : h('p', { class: 'card empty' }, glyph('Ready'), allClear('No rollout is under way')),
    done.length > 0 && [h('h2', {}, 'Finished'), some(done, 100, card)],
  ];
}

function card({ key, name, namespace, rollout, causes = [] }) {
  const columns = ['Partition', 'State', 'Progress', 'Ready', 'Sent', 'Unavailable', 'Approved by'];
  const troubled = ownReasons.includes(rollout.reason);
  // The message repeats the causes, unless the rollout itself is in trouble. Then some causes repeat the message.
  const told = troubled ? causes.filter((cause) => !rollout.message?.startsWith(cause.message)) : causes;
  return h('section', { class: 'card rollout' },
    h('header', {}, h('h3', {}, name), h('span', { class: 'muted' }, namespace),
      rollout.commit && h('span', { class: 'muted' }, 'commit ', h('code', {}, shortHash(rollout.commit))),
      h('span', { class: 'muted' }, 'digest ', h('code', {}, shortHash(rollout.digest))),
      rollout.stalled && badge(troubled ? rollout.reason : 'Stalled'),
      h('a', { href: href({ view: '', bundles: key }), 'aria-label': `Show ${key} on the map` }, 'Show on the map')),
    h('table', { 'aria-label': `Partitions of ${key}` },
      h('thead', {}, h('tr', {}, columns.map((title) => h('th', { scope: 'col' }, title)))),
      h('tbody', {}, rollout.partitions.map((p) => h('tr', {},
        h('th', { scope: 'row' }, p.name), h('td', {}, badge(p.state)), h('td', {}, partitionBar(p)), h('td', {}, ratio(p)),
        h('td', {}, number(p.updated ?? 0)),
        h('td', {}, p.maxUnavailable > 0 && `${number(p.unavailable ?? 0)}, limit ${number(p.maxUnavailable)}`),
        h('td', {}, p.approvedBy))))),
    !rollout.done && (!causes.length || troubled) && h('p', { class: 'message' }, rollout.message),
    told.slice(0, 4).map((cause) => h('p', { class: 'message' }, badge(cause.state), ` on ${count(cause.count, 'cluster')}: `, h('span', { class: 'muted' }, cause.message))));
}

export function rolloutsDigest({ active }) {
  const brief = ({ key, name, rollout }) => h('a', { class: 'stages', href: href({ view: 'rollouts', bundles: key }) },
    h('p', {}, h('b', {}, name), h('code', {}, shortHash(rollout.commit ?? rollout.digest))),
    rollout.partitions.slice(0, 5).map((p) => [glyph(p.state), h('span', {}, p.name, h('span', { class: 'unseen' }, ` ${p.state}`)), partitionBar(p), h('span', { class: 'muted' }, ratio(p))]),
    rollout.partitions.length > 5 && h('p', { class: 'muted' }, `${count(rollout.partitions.length, 'partition')} in all`));
  return h('section', { class: 'card' }, h('h2', {}, 'Rollouts'),
    active.length ? some(active, 4, brief) : h('p', { class: 'empty' }, allClear('None is under way')));
}
