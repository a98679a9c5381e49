// The panel that shows what fleet explain says about one cell.

import { get } from './connection.js';
import { byId, fill, h, shortHash } from './dom.js';
import { href } from './route.js';
import { badge, glyph } from './states.js';

const panel = byId('answer');
const stages = ['Build', 'Targeting', 'Rollout', 'Delivery', 'Verification', 'Install', 'Health'];
const hashes = ['Artifact:', 'The cluster has:', 'Commit:', 'Signed by:'];

// shown is the open cell: its names, the fleet that it was last asked about for, and whether a request is under way.
let shown;
let opener;

export function showAnswer(fleet, { bundle, cluster }) {
  if (shown && (shown.bundle !== bundle || shown.cluster !== cluster)) {
    shown.requests.abort();
    shown = null;
  }
  if (!bundle || !cluster) return close();
  if (!shown) {
    shown = { bundle, cluster, requests: new AbortController() };
    if (!panel.contains(document.activeElement)) opener = document.activeElement;
    panel.hidden = false;
    render(shown, h('p', { class: 'muted' }, 'Asking…'));
    panel.focus();
  }
  shown.fleet = fleet;
  if (!shown.busy) refresh(shown);
}

function close() {
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = true;
  if (hadFocus) (opener?.isConnected && opener !== document.body ? opener : byId('grid')).focus();
}

// refresh asks until the answer is as new as the fleet. The first comes without signers, which may take long.
async function refresh(cell) {
  const query = { bundle: cell.bundle, cluster: cell.cluster };
  cell.busy = true;
  while (cell === shown && cell.asked !== cell.fleet) {
    const first = !cell.asked;
    cell.asked = cell.fleet;
    try {
      if (first) render(cell, explanation(await get('api/explain', query, cell.requests.signal), cell.fleet, true));
      render(cell, explanation(await get('api/explain', { ...query, signers: 'true' }, cell.requests.signal), cell.fleet, false));
    } catch (error) {
      render(cell, h('p', { class: 'message' }, error.status ? error.message : 'fleet ui does not answer.'));
    }
  }
  cell.busy = false;
}

function render(cell, content) {
  if (cell !== shown) return;
  const name = (key) => key.split('/').at(-1);
  fill(panel, h('header', {},
    h('h2', {}, name(cell.bundle), h('span', { class: 'muted' }, ' on '), name(cell.cluster)),
    h('a', { href: href({ bundle: '', cluster: '' }), 'aria-keyshortcuts': 'Escape' }, 'Close')), content);
}

function explanation({ explanation: e, facts, verdicts, uses = [] }, fleet, pending) {
  const value = (label, text) => (label === 'State:' && e.state ? badge(text) : hashes.includes(label) ? h('code', {}, text) : text);
  const labels = Object.entries(fleet.clusters.find((cluster) => cluster.key === e.cluster)?.labels ?? {});
  const previous = uses.find((row) => row.use === 'previous');
  return [
    steps(e),
    h('dl', { id: 'facts', 'aria-busy': String(pending) }, facts.map(([label, text]) => [h('dt', {}, label.replace(/:$/, '')), h('dd', {}, value(label, text))])),
    pending && e.latest && h('p', { class: 'muted' }, 'Asking the registry who signed it…'),
    previous && h('p', {}, 'The last version that was Ready here is ', h('code', { title: previous.artifact }, shortHash(previous.artifact.split('@').at(-1))), '.'),
    verdicts.length > 0 && [h('h3', {}, 'Targets'), h('ul', { id: 'verdicts' }, verdicts.map(([name, criteria, verdict]) =>
      h('li', {}, h('b', {}, name), ' ', h('code', {}, criteria), h('p', { class: 'muted' }, verdict))))],
    labels.length > 0 && [h('h3', {}, 'Cluster labels'), h('p', { class: 'examples' },
      labels.map(([key, text]) => h('a', { href: href({ labels: `${key}=${text}` }) }, `${key}=${text}`)))],
    fleet.partial ? h('p', { class: 'muted' }, 'This rests on what you may read, which is less than fleet explain needs.')
      : [h('h3', {}, 'In a terminal'), h('p', {}, h('code', { class: 'command' }, `fleet explain ${e.bundle} ${e.cluster}`))],
  ];
}

// steps shows how far the bundle has come. A removal has no steps.
function steps({ stage, state }) {
  const at = stage === 'Done' ? stages.length : stages.indexOf(stage);
  return at >= 0 && h('ol', { class: 'steps', 'aria-label': 'Stages' }, stages.map((name, i) =>
    h('li', { 'aria-current': i === at && 'step', class: i > at && 'later' }, glyph(i < at ? 'Ready' : i === at ? state || 'OutOfSync' : 'Pending'), name)));
}
