// The fixed files of the status page. Everything that comes from the cluster is rendered in page.ts.

const HTML = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>holdfast</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="style.css">
<script src="live.js" defer></script>
<header>
  <h1>holdfast <span id="cluster" class="quiet"></span></h1>
  <div id="summary" role="status">Asking the nodes…</div>
  <input id="filter" type="search" aria-label="Filter nodes and events" placeholder="Filter nodes and events  ( / )">
</header>
<main>
  <p id="lost" role="alert" hidden>"holdfast ui" does not answer, so this page is out of date.</p>
  <div class="pair">
    <section><h2>Findings</h2><ul id="findings" class="panel" tabindex="0" aria-label="Findings"></ul></section>
    <section><h2>Roll-outs</h2><ul id="rollouts" class="panel" tabindex="0" aria-label="Roll-outs"></ul></section>
  </div>
  <h2>Nodes</h2>
  <div class="panel" tabindex="0" role="region" aria-label="Nodes"><table id="nodes"></table></div>
  <h2>Timeline</h2>
  <div class="panel" tabindex="0" role="region" aria-label="Timeline"><table id="events"></table></div>
  <p id="seen" class="quiet"></p>
</main>
</html>
`;

const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --panel: #fff; --text: #1b2028; --quiet: #596273; --line: #dde1e7; --focus: #1759c9;
  --good: #14682f; --good-back: #e1f4e6; --warn: #754b00; --warn-back: #fdf0cf; --bad: #a51622; --bad-back: #fde4e4;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #11151b; --panel: #1a2029; --text: #e5e9ef; --quiet: #9ca7b8; --line: #2e3744; --focus: #7db1ff;
    --good: #76d494; --good-back: #16321f; --warn: #f0c461; --warn-back: #3a2d0e; --bad: #ff9c9c; --bad-back: #471b1e;
  }
}
* { box-sizing: border-box; }
body { max-width: 80rem; margin: 0 auto; padding: 1rem 1.5rem; background: var(--page); color: var(--text);
  font: 0.875rem/1.45 system-ui, sans-serif; }
header, #summary { display: flex; flex-wrap: wrap; align-items: center; gap: 0.5rem; }
h1 { margin: 0 1rem 0 0; font-size: 1.35rem; }
h1 span { font-weight: 400; }
h2 { margin: 1.2rem 0 0.4rem; font-size: 1rem; }
input { margin-left: auto; width: 17rem; max-width: 100%; padding: 0.4rem 0.6rem; border: 1px solid var(--quiet);
  border-radius: 6px; background: var(--panel); color: inherit; font: inherit; }
::placeholder { color: var(--quiet); }
:focus-visible { outline: 2px solid var(--focus); outline-offset: 2px; }
.pair { display: grid; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); gap: 0 1rem; }
@media (max-width: 50rem) { .pair { grid-template-columns: minmax(0, 1fr); } }
.panel { max-height: 62vh; margin: 0; padding: 0; overflow: auto; border: 1px solid var(--line); border-radius: 8px;
  background: var(--panel); list-style: none; }
li { padding: 0.6rem 0.8rem; overflow-wrap: anywhere; }
li + li, tbody { border-top: 1px solid var(--line); }
li p { margin: 0.25rem 0 0; }
progress { display: block; width: 100%; margin-top: 0.3rem; accent-color: var(--focus); }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.35rem 0.8rem; text-align: left; vertical-align: baseline; white-space: nowrap; }
thead th { position: sticky; top: 0; background: var(--panel); color: var(--quiet); font-weight: 500;
  box-shadow: 0 1px var(--line); }
small { display: block; color: var(--quiet); font-size: 0.75rem; font-weight: 400; }
.prose { white-space: normal; overflow-wrap: anywhere; }
#events .prose { width: 100%; min-width: 18rem; }
.reason td { padding-top: 0; }
.quiet { color: var(--quiet); }
.good { color: var(--good); }
.badge { padding: 0.1rem 0.5rem; border-radius: 1rem; font-weight: 600; white-space: nowrap; }
td .badge { margin-left: -0.5rem; }
.badge.good { background: var(--good-back); }
.badge.warn { color: var(--warn); background: var(--warn-back); }
.badge.bad, #lost { color: var(--bad); background: var(--bad-back); }
#lost { padding: 0.6rem 0.8rem; border-radius: 8px; }
`;

const SCRIPT = `
const filter = document.getElementById('filter');
const lost = document.getElementById('lost');

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  for (const rows of document.querySelectorAll('.filtered')) {
    rows.hidden = !rows.textContent.toLowerCase().includes(wanted);
  }
}

filter.addEventListener('input', applyFilter);
document.addEventListener('keydown', (event) => {
  if (event.key === '/' && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});

// Only the insides of the panels are replaced, and only those that changed, so focus and scrolling stay put.
const updates = new EventSource('updates');
updates.addEventListener('message', ({ data }) => {
  for (const [id, html] of Object.entries(JSON.parse(data))) {
    document.getElementById(id).innerHTML = html;
  }
  lost.hidden = true;
  applyFilter();
});
updates.addEventListener('error', () => {
  lost.hidden = false;
});
`;

export const ASSETS: ReadonlyMap<string, { readonly type: string; readonly body: string }> = new Map([
  ['', { type: 'text/html', body: HTML }],
  ['style.css', { type: 'text/css', body: STYLE }],
  ['live.js', { type: 'text/javascript', body: SCRIPT }],
]);
