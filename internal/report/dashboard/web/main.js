// The page is a function of the fleet, which the server sends, and the route, which is in the URL.

import { showAnswer } from './answer.js';
import { follow, get, takeKey } from './connection.js';
import { showFilters, showSummary, showViews, startControls } from './controls.js';
import { byId, fill } from './dom.js';
import { causesOf, failuresDigest, failuresView, isFailure, problemsOf } from './failures.js';
import { merge, select } from './fleet.js';
import { showLink } from './link.js';
import { restyleMap, showMap } from './map.js';
import { rolloutsDigest, rolloutsOf, rolloutsView } from './rollouts.js';
import { currentRoute } from './route.js';
import { sourcesOf, sourcesView } from './sources.js';

let fleet = {};
// loss says how and when fleet ui was lost, if it is.
let loss;
// labelled is the server's answer about a label selector, and asking the question that is under way.
let labelled = {};
let asking;

function render() {
  showLink(fleet, loss);
  const route = currentRoute();
  if (!fleet.cells || !matchLabels(route.labels)) return;
  const selection = select(fleet, route, route.labels ? labelled.keys : null);
  const [causes, problems, rollouts, sources] = [causesOf(selection), problemsOf(selection, route), rolloutsOf(selection), sourcesOf(selection, route)];
  const list = new Map([
    ['failures', () => failuresView(selection, causes, problems)],
    ['rollouts', () => rolloutsView(rollouts)],
    ['sources', () => sourcesView(sources)],
  ]).get(route.view);
  byId('content').hidden = false;
  byId('map').hidden = byId('arrange').hidden = Boolean(list);
  byId('digest').hidden = Boolean(list || (route.bundle && route.cluster));
  showViews(list ? route.view : '', { failures: causes.filter(isFailure).length + problems.length, rollouts: rollouts.active.length, sources: sources.length });
  showSummary(selection, route);
  showFilters(fleet, route, route.labels && labelled.error);
  showAnswer(fleet, route);
  byId('list').hidden = !list;
  fill(byId('list'), list?.());
  if (list) return;
  fill(byId('digest'), failuresDigest(causes, problems), rolloutsDigest(rollouts));
  showMap(selection, route);
}

// matchLabels has the server apply a selector to the present clusters. It reports whether there is an answer to show.
function matchLabels(selector) {
  const isCurrent = (question) => question?.selector === selector && question.clusters === fleet.clusters;
  if (selector && !isCurrent(labelled) && !isCurrent(asking)) {
    const question = (asking = { selector, clusters: fleet.clusters });
    get('api/clusters', { labels: selector })
      .then((keys) => ({ keys: new Set(keys) }), (error) => ({ error: error.status ? error.message : 'fleet ui does not answer' }))
      .then((answer) => {
        if (asking !== question) return;
        [labelled, asking] = [{ ...question, ...answer }, null];
        render();
      });
  }
  return !selector || labelled.selector === selector;
}

function onEvent(parts) {
  if (!loss && !Object.keys(parts).length) return;
  [fleet, loss] = [merge(fleet, parts), null];
  // In a task of its own, a fault in drawing is not taken for one of the connection.
  setTimeout(render);
}

function onLoss(kind) {
  loss = { kind, at: loss?.at ?? Date.now() };
  showLink(fleet, loss);
}

takeKey();
startControls(restyleMap);
const reconnect = follow(onEvent, onLoss);
addEventListener('hashchange', () => {
  if (takeKey()) reconnect();
  render();
});
render();
