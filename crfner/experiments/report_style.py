"""The style sheet of the HTML report."""

STYLE = """
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --faint: #626c7c;
  --rule: #e2e5ea; --blue: #0072b2; --orange: #c25400; --gold: #d6efe2; --guess: #fde3cf; }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --card: #1d2128; --ink: #e5e8ed;
  --faint: #9aa3b2; --rule: #323843; --blue: #56b4e9; --orange: #f0994f; --gold: #1d4a37;
  --guess: #5c3517; } }
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, "Segoe UI", "Noto Sans", "Noto Sans CJK SC", sans-serif; }
main { max-width: 1040px; margin: 0 auto; padding: 36px 16px; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 30px; letter-spacing: -.02em; }
h2 { margin: 0 0 4px; font-size: 19px; }
h3 { margin: 14px 0 4px; font-size: 15px; }
p, footer { margin: 4px 0 12px; color: var(--faint); }
footer { margin-top: 20px; font-size: 13px; }
section, .card { background: var(--card); border: 1px solid var(--rule); border-radius: 10px;
  padding: 18px 22px; }
section { margin-top: 16px; }
.grid { display: grid; gap: 4px 32px;
  grid-template-columns: repeat(auto-fit, minmax(min(100%, 420px), 1fr)); }
.grid > * { min-width: 0; }
.grid.narrow { grid-template-columns: repeat(auto-fill, minmax(min(100%, 280px), 1fr)); }
.cards { display: flex; flex-wrap: wrap; gap: 16px; margin-top: 20px; }
.card { flex: 1 1 220px; color: var(--faint); }
.card b { display: block; font-size: 38px; line-height: 1.2; color: var(--blue); }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px;
  font-variant-numeric: tabular-nums; }
th, td { padding: 5px 6px; text-align: right; border-bottom: 1px solid var(--rule);
  white-space: nowrap; }
thead th { color: var(--faint); font-weight: 500; }
tbody th, .text { text-align: left; font-weight: 400; }
.total tbody tr:last-child > * { font-weight: 650; border-bottom: 0; }
.matrix { table-layout: auto; }
.matrix td, .matrix thead th:not(.text) { text-align: center; }
.matrix td { background: color-mix(in srgb, var(--orange) var(--share, 0%), transparent); }
.matrix td.right { background: color-mix(in srgb, var(--blue) var(--share), transparent); }
svg { width: 100%; max-width: 560px; height: auto; display: block; }
svg text { fill: var(--faint); font-size: 12px; }
svg line { stroke: var(--rule); }
svg polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round; }
svg circle { fill: currentColor; }
.dev_f1 { color: var(--blue); }
.loss { color: var(--orange); }
.feature { display: flex; justify-content: space-between; gap: 12px; margin: 2px 0;
  padding: 1px 6px; border-radius: 3px; font: 12.5px/1.6 ui-monospace, Menlo, Consolas, monospace;
  background: linear-gradient(to right, color-mix(in srgb, var(--blue) 18%, transparent)
    var(--share), transparent 0); }
.feature span { flex: none; color: var(--faint); }
details { border-top: 1px solid var(--rule); }
summary { padding: 10px 0; cursor: pointer; }
summary span { color: var(--faint); }
.mistakes { max-height: 560px; overflow-y: auto; margin-bottom: 10px; }
.mistake { display: grid; grid-template-columns: 48px 1fr auto; gap: 2px 10px; padding: 8px 6px;
  border-top: 1px solid var(--rule); }
.mistake > small { color: var(--faint); padding-top: 2px; }
mark { color: inherit; padding: 1px 4px; margin: 0 1px; border-radius: 4px; background: var(--gold);
  box-decoration-break: clone; -webkit-box-decoration-break: clone; }
mark.predicted { background: var(--guess); }
mark.agreed { background: none; box-shadow: inset 0 0 0 1px var(--rule); }
mark small { margin-left: 5px; font-size: 10.5px; font-weight: 650; opacity: .75; }
@media print { .mistakes { max-height: none; } }
"""
