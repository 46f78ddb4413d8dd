// The fixed files of the status page. Everything that comes from the cluster is rendered in page.ts.
import { STYLE } from './style.ts';

const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>holdfast</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="style.css">
<script src="live.js" defer></script>
<header>
  <div class="bar">
    <h1 id="cluster">holdfast</h1>
    <div id="summary" role="status">Asking the nodes…</div>
    <p id="lost" role="alert" hidden></p>
  </div>
</header>
<main>
  <dl id="cards"></dl>
  <div class="pair">
    <section><h2>Findings</h2><ul id="findings" class="panel" tabindex="0" aria-label="Findings"></ul></section>
    <section><h2>Roll-outs</h2><ul id="rollouts" class="panel" tabindex="0" aria-label="Roll-outs"></ul></section>
  </div>
  <div class="heading">
    <h2>Nodes</h2>
    <input id="filter" type="search" maxlength="200" aria-label="Filter nodes and events" placeholder="Filter nodes and events  ( / )">
  </div>
  <div class="panel" tabindex="0" role="region" aria-label="Nodes"><table id="nodes"></table></div>
  <h2>Timeline</h2>
  <div class="panel" tabindex="0" role="region" aria-label="Timeline"><table id="events"></table></div>
  <h2>Checks of holdfast validate</h2>
  <ul id="checks" class="panel" tabindex="0" aria-label="Checks"></ul>
  <p id="seen" class="quiet"></p>
</main>
</html>
`;

// It polls, since a browser keeps only six connections to one host, and a stream would hold one for each tab.
const SCRIPT = `
const PATIENCE = 4000;
const byId = (id) => document.getElementById(id);
const digests = new Map();
let heardAt = Date.now();
let complaint;
let asking;
let timer;

function showFreshness() {
  const isStale = complaint !== undefined || Date.now() - heardAt > PATIENCE;
  const time = new Date(heardAt).toISOString().slice(11, 19);
  const text = isStale ? 'Out of date since ' + time + ' UTC: ' + (complaint ?? '"holdfast ui" does not answer') : '';
  if (byId('lost').textContent !== text) {
    byId('lost').textContent = text;
  }
  byId('lost').hidden = !isStale;
  document.body.classList.toggle('stale', isStale);
  const verdict = document.hidden ? '' : isStale ? 'Out of date' : byId('verdict')?.textContent;
  document.title = [verdict, byId('cluster').textContent].filter(Boolean).join(' · ');
}

// Only the insides of the panels are replaced, and only those that changed, so focus and scrolling stay put.
function take({ sections, error }) {
  for (const { id, html, digest } of sections ?? []) {
    byId(id).innerHTML = html;
    digests.set(id, digest);
  }
  if (sections || (error === undefined && digests.size === 0)) {
    heardAt = Date.now();
  }
  complaint = error ?? (sections || digests.size === 0 ? undefined : 'the nodes are being asked again');
}

async function update() {
  clearTimeout(timer);
  asking?.abort();
  const mine = new AbortController();
  asking = mine;
  const deadline = setTimeout(() => mine.abort(), 2 * PATIENCE);
  const query = new URLSearchParams([['filter', byId('filter').value], ...[...digests.values()].map((digest) => ['has', digest])]);
  try {
    const response = await fetch('updates?' + query, { signal: mine.signal });
    take(response.ok ? await response.json() : { error: await response.text() });
  } catch {
    complaint = undefined;
  }
  clearTimeout(deadline);
  showFreshness();
  if (asking === mine && !document.hidden) {
    timer = setTimeout(update, digests.size === 0 ? 250 : 1000);
  }
}

byId('filter').addEventListener('input', update);
document.addEventListener('keydown', (event) => {
  if (event.key === '/' && event.target !== byId('filter')) {
    event.preventDefault();
    byId('filter').focus();
  }
});
// A hidden tab asks nothing, so that a forgotten one costs the cluster nothing.
document.addEventListener('visibilitychange', () => {
  showFreshness();
  update();
});
setInterval(showFreshness, 500);
update();
`;

export const ASSETS: ReadonlyMap<string, { readonly type: string; readonly body: string }> = new Map([
  ['', { type: 'text/html', body: HTML }],
  ['style.css', { type: 'text/css', body: STYLE }],
  ['live.js', { type: 'text/javascript', body: SCRIPT }],
]);
