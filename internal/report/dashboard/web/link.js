// Saying whether what the page shows is live, and whole.

import { byId, fill, h } from './dom.js';
import { glyph } from './states.js';

const time = (at) => new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const list = (kinds) => new Intl.ListFormat('en').format(kinds);

// showLink takes how and when fleet ui was lost, if it is.
export function showLink(fleet, loss) {
  const { link = {} } = fleet;
  const asOf = (at) => fleet.cells && ` What you see is from ${time(at)}.`;
  let [look, word, alert] = fleet.cells ? ['Ready', 'Live'] : ['WaitApplied', 'Reading the hub'];
  if (loss?.kind === 'refused') {
    [look, word, alert] = ['ErrApplied', 'No key', [h('b', {}, 'This browser lacks the key of this run of fleet ui. '), 'Open the link that it printed, in any tab, and this one goes on.', asOf(loss.at)]];
  } else if (loss) {
    [look, word, alert] = ['ErrApplied', 'Not live', [h('b', {}, 'fleet ui does not answer. '), 'If it has stopped, start it again.', asOf(loss.at)]];
  } else if (link.error) {
    [look, word, alert] = ['ErrApplied', 'Not live', [h('b', {}, 'The hub cannot be read. '), 'Trying again.', asOf(link.lostAt), h('code', {}, link.error)]];
  }
  document.body.classList.toggle('stale', Boolean(alert));
  document.title = [alert && word, link.name, 'Fleet'].filter(Boolean).join(' · ');
  fill(byId('hub'), [link.name, link.only].filter(Boolean).join(' / '));
  fill(byId('live'), glyph(look), word);
  fill(byId('alert'), alert);
  fill(byId('notice'), (link.confined || link.denied) && [
    h('b', {}, 'You see part of this hub. '),
    link.confined && `You may list and watch ${list(link.confined)} objects only in ${link.namespace}. `,
    link.denied && `You may not list and watch ${list(link.denied)} objects${link.confined ? '' : `, in all namespaces or in ${link.namespace}; give --namespace for another`}. `,
    'Cells show what the statuses of Bundles and Clusters prove, and are otherwise Unknown.',
  ]);
}
