// How each state is ranked, named and drawn. No two share a glyph, so colour is never the only sign.

import { h } from './dom.js';

// states are worst first. Offline ranks low, since in a large fleet some cluster always is, and must not hide what a
// change broke. A glyph is a path to stroke in a square of 16.
export const states = [
  { name: 'ErrApplied', tone: 'bad', failure: true, means: 'the agent could not install it', glyph: 'M5 5l6 6M11 5l-6 6' },
  { name: 'NotReady', tone: 'warn', failure: true, means: 'installed, but not healthy', glyph: 'M8 4v5M8 12v.01' },
  { name: 'Modified', tone: 'drift', failure: true, means: 'live objects differ from the release', glyph: 'M4 6.3h8M4 9.7h8M10 3.5l-4 9' },
  { name: 'WaitApplied', tone: 'busy', means: 'the agent has yet to install it', glyph: 'M4.5 5l3 3-3 3M9 5l3 3-3 3' },
  { name: 'OutOfSync', tone: 'held', means: 'kept on an older version', glyph: 'M6 5v6M10 5v6' },
  { name: 'Pending', tone: 'held', means: 'not sent to the cluster yet', glyph: 'M8 4.8a3.2 3.2 0 1 0 .01 0' },
  { name: 'Offline', tone: 'off', failure: true, means: 'no heartbeat, so nothing is known', glyph: 'M4.5 8h7' },
  { name: 'Unknown', tone: 'off', means: 'your rights do not show it', glyph: 'M5.8 6a2.2 2.2 0 1 1 3.3 1.9Q8 8.4 8 9.4M8 12v.01' },
  { name: 'Ready', tone: 'good', means: 'installed and healthy', glyph: 'M4.8 8.3l2.2 2.2 4.2-4.8' },
];

export const readyRank = states.length - 1;

// noRank is that of a cluster which has nothing to do with a bundle.
export const noRank = states.length;

export function rankOf(name) {
  const rank = states.findIndex((state) => state.name === name);
  return rank < 0 ? noRank : rank;
}

// Partitions, sources and bundles have states of their own. Each borrows a look; any other needs a person.
const lookAlikes = {
  Done: 'Ready', Progressing: 'WaitApplied', Soaking: 'WaitApplied', Waiting: 'Pending', WaitApproval: 'OutOfSync',
  GitUpdating: 'WaitApplied', Building: 'WaitApplied', Removing: 'WaitApplied', Deleted: 'WaitApplied',
};

export const lookOf = (name) => states[rankOf(lookAlikes[name] ?? name)] ?? states[0];

export function glyph(name) {
  const look = lookOf(name);
  return h('svg', { class: `glyph ${look.tone}${look.failure ? ' solid' : ''}`, viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: look.glyph }));
}

export const badge = (name) => h('span', { class: 'badge' }, glyph(name), name);
