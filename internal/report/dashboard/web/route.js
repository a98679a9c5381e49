// The URL's fragment holds all that the user has chosen, so that any view can be linked to.

const filters = ['state', 'reason', 'labels', 'clusters', 'bundles', 'source'];
const fields = ['view', ...filters, 'group', 'sort', 'zoom', 'bundle', 'cluster'];

export const noFilters = Object.fromEntries(filters.map((name) => [name, '']));

export function currentRoute() {
  const query = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(fields.map((name) => [name, query.get(name) ?? '']));
}

export const isFiltered = (route) => filters.some((name) => route[name]);

// allClear ends a sentence that says there is nothing of some kind, which may be true only of what the filters choose.
export const allClear = (sentence) => `${sentence}${isFiltered(currentRoute()) ? ' within the filters' : ''}.`;

// href links to the current route with some changes.
export function href(changes) {
  const query = new URLSearchParams(Object.entries({ ...currentRoute(), ...changes }).filter(([, value]) => value));
  return `#${query.toString().replace(/%2F|%2C|%3D/g, decodeURIComponent)}`;
}

export function go(changes) {
  location.hash = href(changes);
}

// amend is go without an entry in the history.
export function amend(changes) {
  location.replace(href(changes));
}
