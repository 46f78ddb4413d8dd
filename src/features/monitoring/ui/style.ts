export const STYLE = `
:root {
  color-scheme: light dark; scroll-padding-top: 7rem;
  --page: #f5f6f8; --panel: #fff; --text: #1b2028; --quiet: #596273; --line: #dde1e7; --focus: #1759c9; --quiet-back: #e9ecf1;
  --good: #14682f; --good-back: #e1f4e6; --warn: #754b00; --warn-back: #fdf0cf; --bad: #a51622; --bad-back: #fde4e4;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #11151b; --panel: #1a2029; --text: #e5e9ef; --quiet: #9ca7b8; --line: #2e3744; --focus: #7db1ff; --quiet-back: #272f3b;
    --good: #76d494; --good-back: #16321f; --warn: #f0c461; --warn-back: #3a2d0e; --bad: #ff9c9c; --bad-back: #471b1e;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 0.875rem/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
header { position: sticky; top: 0; z-index: 1; border-bottom: 1px solid var(--line); background: var(--panel); }
main, .bar { max-width: 84rem; margin: 0 auto; padding: 0.7rem 1.5rem; }
.bar, #summary, .heading { display: flex; flex-wrap: wrap; align-items: center; gap: 0.2rem 1.1rem; }
h1 { margin: 0; font-size: 1.3rem; }
h2 { margin: 1.1rem 0 0.4rem; font-size: 1rem; }
#verdict { padding: 0.2rem 0.8rem; font-size: 1rem; }
#lost { flex: 1 1 18rem; margin: 0; padding: 0.35rem 0.8rem; border-radius: 8px; font-weight: 600; }
.stale #summary { display: none; }
.stale main { filter: grayscale(1); opacity: 0.7; }
input { margin: 0.6rem 0 0 auto; width: 17rem; max-width: 100%; padding: 0.25rem 0.6rem; border: 1px solid var(--quiet);
  border-radius: 6px; background: var(--panel); color: inherit; font: inherit; }
::placeholder { color: var(--quiet); }
:focus-visible { outline: 2px solid var(--focus); outline-offset: 2px; }
.pair { display: grid; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); gap: 0 0.8rem; }
.panel { max-height: 70vh; margin: 0; padding: 0; overflow: auto; border: 1px solid var(--line); border-radius: 8px;
  background: var(--panel); list-style: none; }
#cards { display: grid; grid-template-columns: repeat(4, minmax(0, 1fr)); gap: 0.8rem; margin: 0.4rem 0 0; }
#cards .panel, li { padding: 0.55rem 0.8rem; }
dd { margin: 0; }
dd strong { font-size: 1.2rem; }
li + li, tbody, tfoot:not(:first-child), #events tr + tr { border-top: 1px solid var(--line); }
li p, td p { margin: 0.2rem 0 0; }
samp { display: block; margin-top: 0.3rem; padding-left: 0.6rem; border-left: 3px solid var(--line); font-size: 0.8rem; }
#checks li { display: grid; grid-template-columns: 4.5rem 9rem 1fr; padding-block: 0.3rem; }
progress { display: block; width: 100%; margin-top: 0.3rem; accent-color: var(--focus); }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.4rem 0.8rem; text-align: left; font-weight: 400; }
thead th { position: sticky; top: 0; background: var(--panel); color: var(--quiet); white-space: nowrap; box-shadow: 0 1px var(--line); }
small { display: block; color: var(--quiet); font-size: 0.75rem; }
#nodes tbody th { width: 26%; line-height: 1.7; }
.programs { font-size: 0.8rem; line-height: 1.7; }
.program { display: inline-block; margin-right: 0.4rem; }
.program::before { content: "✓ "; color: var(--good); }
.usage { width: 8.5rem; padding-left: 0; white-space: nowrap; }
.usage span { display: inline-block; width: 2.4rem; margin-right: 0.3rem; text-align: right; }
.label { display: none; }
#nodes thead th:nth-child(n+3) { text-align: right; }
svg { width: 5rem; height: 1.7rem; vertical-align: middle; border-radius: 3px; background: var(--page); color: var(--focus); }
.warn svg { color: inherit; }
polygon { fill: currentColor; opacity: 0.18; }
polyline { fill: none; stroke: currentColor; stroke-width: 1.3; vector-effect: non-scaling-stroke; }
.reason td { padding-top: 0; }
#events td { vertical-align: baseline; }
#events td.quiet { white-space: nowrap; }
#events td:last-child { width: 100%; }
.quiet { color: var(--quiet); }
.good { color: var(--good); }
.warn { color: var(--warn); }
.bad, #lost { color: var(--bad); }
.badge { display: inline-block; padding: 0 0.5rem; border-radius: 0.9rem; font-size: 0.8rem; font-weight: 600; line-height: 1.5; }
.badge.quiet { background: var(--quiet-back); }
.badge.good { background: var(--good-back); }
.badge.warn { background: var(--warn-back); }
.badge.bad, #lost { background: var(--bad-back); }
@media (max-width: 56rem) {
  main, .bar { padding: 0.5rem 0.7rem; }
  .bar { gap: 0.2rem 0.7rem; }
  #summary { display: contents; }
  #summary span { font-size: 0.8rem; }
  .pair { grid-template-columns: minmax(0, 1fr); }
  #cards { grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 0.5rem; }
  dd strong { font-size: 1rem; }
  input { width: 100%; margin: 0 0 0.4rem; font-size: 1rem; }
  .panel { max-height: none; }
  table, tbody, tfoot { display: block; }
  thead { display: none; }
  thead + tbody { border-top: 0; }
  tr { display: flex; flex-wrap: wrap; gap: 0.1rem 0.6rem; padding: 0.5rem 0.7rem; }
  th, td { padding: 0; }
  #nodes tbody th, .programs { width: 100%; }
  .usage { flex: 1; }
  .usage span { text-align: left; margin: 0; }
  .usage svg { width: calc(100% - 2.4rem); }
  .label { display: block; }
  .reason { padding-top: 0; }
  #events td.quiet { white-space: normal; font-size: 0.75rem; }
  #checks li { grid-template-columns: 4.5rem 1fr; }
  #checks li > :last-child { grid-column: 2; }
}
`;
