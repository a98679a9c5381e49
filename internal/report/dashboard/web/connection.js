// Talking to fleet ui. The key is kept in local storage, which unlike a cookie is this port's alone.

// silenceLimit is three of the server's beats.
const silenceLimit = 15000;
const retryPause = 1000;

// offered is a key from a link. It is stored only once it has worked, so that an old link locks nobody out.
let offered;

// takeKey takes a key out of the URL, and reports whether there was one.
export function takeKey() {
  const query = new URLSearchParams(location.hash.slice(1));
  if (!query.has('key')) return false;
  offered = query.get('key').replace(/\W/g, '');
  query.delete('key');
  history.replaceState(null, '', `#${query}`);
  return true;
}

// request throws the server's own words if it refuses.
async function request(path, signal) {
  const key = offered ?? localStorage.getItem('key') ?? '';
  const response = await fetch(path, { signal, headers: { Authorization: `Bearer ${key}` } });
  if (key === offered) {
    offered = null;
    if (response.status === 401) return request(path, signal);
    localStorage.setItem('key', key);
  }
  if (!response.ok) throw Object.assign(new Error((await response.text()).trim()), { status: response.status });
  return response;
}

export async function get(path, query, signal) {
  return (await request(`${path}?${new URLSearchParams(query)}`, signal)).json();
}

// follow calls onEvent with each event, and onLoss with 'refused' or 'gone' each time that it fails to get them. It
// returns a function that has it connect again.
export function follow(onEvent, onLoss) {
  let connection, timer;
  async function connect() {
    connection?.abort();
    clearTimeout(timer);
    // A browser keeps only six connections to a host, so a tab that is out of sight gives up its own.
    if (document.hidden) return;
    const own = (connection = new AbortController());
    const expectMore = () => {
      clearTimeout(timer);
      timer = setTimeout(() => (onLoss('gone'), connect()), silenceLimit);
    };
    let loss = 'gone';
    try {
      expectMore();
      await readEvents(await request('api/events', own.signal), expectMore, onEvent);
    } catch (error) {
      if (error.status === 401) loss = 'refused';
    }
    if (own.signal.aborted) return;
    onLoss(loss);
    clearTimeout(timer);
    timer = setTimeout(connect, retryPause);
  }
  document.addEventListener('visibilitychange', connect);
  connect();
  return connect;
}

// readEvents stands in for EventSource, which cannot send a header.
async function readEvents(response, onBytes, onEvent) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let line = '', chunk; !(chunk = await reader.read()).done; ) {
    onBytes();
    const pieces = chunk.value.split('\n');
    const unfinished = pieces.pop();
    for (const piece of pieces) {
      line += piece;
      if (line.startsWith('data: ')) onEvent(JSON.parse(line.slice('data: '.length)));
      line = '';
    }
    line += unfinished;
  }
}
