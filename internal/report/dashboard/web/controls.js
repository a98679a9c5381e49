// What surrounds the views: tabs, the summary, filters, the theme, and keys that work anywhere.

import { byId, count, fill, h, number } from './dom.js';
import { amend, currentRoute, go, href, isFiltered, noFilters } from './route.js';
import { glyph, rankOf, readyRank, states } from './states.js';

const views = [['', 'Map'], ['failures', 'Failures'], ['rollouts', 'Rollouts'], ['sources', 'Sources']];
const themes = ['auto', 'light', 'dark'];
const typingPause = 150;
const form = byId('filters');

let typing;

// showViews takes the figure beside each view's name.
export function showViews(view, figures) {
  fill(byId('views'), views.map(([name, title], i) =>
    h('a', { href: href({ view: name }), 'aria-current': name === view && 'page', 'aria-keyshortcuts': i + 1 },
      title, figures[name] > 0 && h('span', { class: 'figure' }, number(figures[name])))));
}

export function showSummary({ byState }, route) {
  const total = byState.reduce((sum, n) => sum + n);
  const chosen = route.state ? route.state.split(',') : [];
  const toggled = (name) => (chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name]).join(',');
  const chip = ({ name, means }, n) => (name !== 'Unknown' || n > 0) &&
    h('button', { type: 'button', class: n ? 'chip' : 'chip none', value: toggled(name), title: `${name}: ${means}`, 'aria-pressed': String(chosen.includes(name)) },
      h('b', {}, number(n)), ' ', h('span', {}, glyph(name), name));
  const chips = states.map((state, rank) => chip(state, byState[rank]));
  // Rounding down, so that 100% means all.
  const percent = total ? `${byState[rankOf('Unknown')] ? '≥ ' : ''}${Math.floor((1000 * byState[readyRank]) / total) / 10}%` : '–';
  fill(byId('summary'), h('p', { class: 'total' }, h('b', {}, percent), ' ', h('span', {}, `of ${count(total, 'deployment')} Ready`)), chips.pop(), chips);
}

export function showFilters(fleet, route, labelsError) {
  const keys = route.group && !fleet.labelKeys.includes(route.group) ? [route.group, ...fleet.labelKeys] : fleet.labelKeys;
  fill(form.elements.group, h('option', { value: '' }, 'namespace'), keys.map((key) => h('option', { value: key }, key)));
  for (const field of form.elements) if (!typing && field.value !== route[field.name]) field.value = route[field.name];
  form.elements.labels.setAttribute('aria-invalid', Boolean(labelsError));
  fill(byId('labels-error'), labelsError && `The label selector is not applied: ${labelsError}`);
  fill(byId('applied'),
    ['reason', 'source'].map((name) => route[name] &&
      h('a', { class: 'tag', href: href({ [name]: '' }), 'aria-label': `Remove the filter ${name} ${route[name]}` }, `${route[name]} ×`)),
    isFiltered(route) && h('a', { href: href(noFilters) }, 'Clear filters'));
}

// startControls calls onTheme whenever the colours change.
export function startControls(onTheme) {
  const submit = () => {
    clearTimeout(typing);
    typing = null;
    amend(Object.fromEntries(new FormData(form)));
  };
  form.addEventListener('input', () => {
    clearTimeout(typing);
    typing = setTimeout(submit, typingPause);
  });
  form.addEventListener('submit', (event) => event.preventDefault());
  byId('summary').addEventListener('click', ({ target }) => {
    const chip = target.closest('button');
    if (chip) go({ state: chip.value, reason: '' });
  });
  byId('show-keys').addEventListener('click', () => byId('keys').showModal());
  byId('hide-keys').addEventListener('click', () => byId('keys').close());
  document.addEventListener('keydown', onKey);
  startTheme(onTheme);
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || byId('keys').open) return;
  if (key === 'Escape' && currentRoute().bundle) go({ bundle: '', cluster: '' });
  else if (target.matches('input, select')) return;
  else if (key === '/') form.elements.labels.focus();
  else if (key === '?') byId('keys').showModal();
  else if (views[key - 1]) go({ view: views[key - 1][0] });
  else return;
  event.preventDefault();
}

function startTheme(onTheme) {
  let theme = themes.find((name) => name === localStorage.getItem('theme')) ?? themes[0];
  const apply = () => {
    document.documentElement.dataset.theme = theme;
    fill(byId('theme'), `Theme: ${theme}`);
    onTheme();
  };
  byId('theme').addEventListener('click', () => {
    theme = themes[(themes.indexOf(theme) + 1) % themes.length];
    localStorage.setItem('theme', theme);
    apply();
  });
  for (const query of ['(prefers-color-scheme: dark)', '(forced-colors: active)']) matchMedia(query).addEventListener('change', onTheme);
  apply();
}
