"use strict";
// Draws a digest. Its strings are the program's, and only ever become text nodes.
const $ = id => document.getElementById(id);
const job = JSON.parse($("data").textContent);
const ranks = job.Ranks;

function scaled(value, step, units) {
  let i = 0;
  for (; value >= step && i < units.length - 1; i++) value /= step;
  return `${value >= 100 || i === 0 ? Math.round(value) : Number(value.toPrecision(3))} ${units[i]}`;
}
const size = n => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const time = ns => ns ? scaled(ns, 1000, ["ns", "µs", "ms", "s"]) : "0";
const count = n => n.toLocaleString("en");
const percent = share => `${(100 * share).toFixed(1)}%`;
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const computing = r => r.elapsed_ns - r.communicating_ns;

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// table shows rows under columns of [heading, value of a row, format], and sorts at a
// click. A column without a format is text.
function table(id, columns, rows, by = -1, sign = -1) {
  const element = $(id), mostRows = 1024;
  element.closest("section")?.toggleAttribute("hidden", rows.length === 0);
  element.replaceChildren();
  const head = add(add(element, "thead"), "tr"), body = add(element, "tbody");
  columns.forEach(([heading, , format], i) => {
    const th = add(head, "th");
    th.className = format ? "" : "text";
    if (i === by) th.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
    add(th, "button", heading).onclick = () => table(id, columns, rows, i, i === by ? -sign : format ? -1 : 1);
  });
  const key = columns[by]?.[1];
  const sorted = key ? [...rows].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b)))) : rows;
  for (const row of sorted.slice(0, mostRows)) {
    const tr = add(body, "tr");
    for (const [, value, format] of columns) add(tr, "td", (format ?? String)(value(row))).className = format ? "" : "text";
  }
  if (rows.length > mostRows) add(element, "caption", `The first ${count(mostRows)} of ${count(rows.length)}. Sort to see others.`);
}

// Both charts have a square plot with a row for each block of ranks.
const plot = { left: 52, top: 24, side: 512, width: 580, height: 580 };
const { Side: side, Block: block, Bytes: traffic } = job.Traffic;
const cell = plot.side / side, edge = i => Math.round(i * cell);
const color = name => getComputedStyle(document.body).getPropertyValue(name);
const blockName = i => {
  const last = Math.min((i + 1) * block, ranks.length) - 1;
  return last === i * block ? `rank ${last}` : `ranks ${i * block}–${last}`;
};

// chart returns a context whose origin is the plot's, with the rows labelled. It shows
// describe(row, column) for the place under the pointer.
function chart(id, rowTitle, describe) {
  const canvas = $(id), scale = 2, g = canvas.getContext("2d");
  canvas.width = plot.width * scale;
  canvas.height = plot.height * scale;
  g.scale(scale, scale);
  g.translate(plot.left, plot.top);
  g.font = "12px system-ui, sans-serif";
  g.textBaseline = "middle";
  ticks(i => label(g, i * block, -6, (i + 0.5) * cell, "right"));
  g.save();
  g.rotate(-Math.PI / 2);
  label(g, rowTitle, -plot.side / 2, 7 - plot.left, "center");
  g.restore();
  canvas.onpointermove = e => {
    const box = canvas.getBoundingClientRect(), zoom = plot.width / box.width;
    const row = Math.floor(((e.clientY - box.top) * zoom - plot.top) / cell);
    const column = Math.floor(((e.clientX - box.left) * zoom - plot.left) / cell);
    $(`${id}-detail`).textContent = Math.min(row, column) >= 0 && Math.max(row, column) < side ? describe(row, column) : "";
  };
  return g;
}

function ticks(draw) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(side / (ranks.length > 999 ? 8 : 16))));
  for (let i = 0; i < side; i += step) draw(i);
}

function label(g, text, x, y, align, fill = color("--dim")) {
  g.fillStyle = fill;
  g.textAlign = align;
  g.fillText(text, x, y);
}

function drawTraffic() {
  $("traffic-note").textContent = `Bytes from row to column, on a log scale${block > 1 ? `, in blocks of ${block} ranks` : ""}. Point at a cell.`;
  const g = chart("heat", "from rank", (from, to) => `${blockName(from)} to ${blockName(to)}: ${size(traffic[from * side + to])}`);
  ticks(i => label(g, i * block, (i + 0.5) * cell, -10, "center"));
  const most = traffic.reduce((a, b) => Math.max(a, b), 0);
  // A few stray bytes must not take the whole scale.
  const least = Math.max(traffic.reduce((a, b) => b > 0 ? Math.min(a, b) : a, most / 10), most / 256);
  const shade = t => `hsl(${185 + 50 * t} 65% ${86 - 66 * t}%)`;
  traffic.forEach((bytes, i) => {
    if (bytes === 0) return;
    const row = Math.floor(i / side), column = i % side, t = Math.log(Math.max(bytes / least, 1)) / Math.log(most / least);
    g.fillStyle = shade(t);
    g.fillRect(edge(column), edge(row), edge(column + 1) - edge(column), edge(row + 1) - edge(row));
    if (side <= 8) label(g, size(bytes), (column + 0.5) * cell, (row + 0.5) * cell, "center", t > 0.45 ? "#fff" : color("--ink"));
  });
  g.strokeStyle = color("--rule");
  g.strokeRect(-0.5, -0.5, plot.side + 1, plot.side + 1);
  if (most === 0) return label(g, "No traffic", plot.side / 2, plot.side / 2, "center");
  const left = 128, width = 256, y = plot.side + 20;
  for (let x = 0; x < width; x++) {
    g.fillStyle = shade(x / width);
    g.fillRect(left + x, y - 5, 1, 10);
  }
  label(g, `≤ ${size(least)}`, left - 6, y, "right");
  label(g, size(most), left + width + 6, y, "left");
}

function drawTime() {
  // A block shows its slowest rank.
  const shown = i => ranks.slice(i * block, (i + 1) * block).reduce((a, b) => computing(b) > computing(a) ? b : a);
  const g = chart("time", "rank", i => {
    const r = shown(i);
    return `rank ${r.rank}: ${time(computing(r))} outside, ${time(r.communicating_ns)} in calls, ${time(r.run_queue_ns)} in the run queue`;
  });
  const perNs = plot.side / Math.max(job.Elapsed, 1), gap = cell >= 6 ? Math.round(cell / 8) : 0;
  const fills = [color("--compute"), color("--talk"), color("--bad")];
  for (let i = 0; i < side; i++) {
    const r = shown(i), y = edge(i) + gap, height = edge(i + 1) - edge(i) - 2 * gap;
    g.fillStyle = fills[1];
    g.fillRect(0, y, r.elapsed_ns * perNs, height);
    g.fillStyle = fills[r.rank === job.Slow ? 2 : 0];
    g.fillRect(0, y, computing(r) * perNs, height);
  }
  for (let i = 0; i <= 4; i++) label(g, time(job.Elapsed * i / 4), plot.side * i / 4, -10, ["left", "center", "right"][Math.ceil(i / 3.5)]);
  if (job.Slow >= 0) label(g, `Rank ${job.Slow}, in red, is the slowest.`, plot.side / 2, plot.side + 20, "center", fills[2]);
}

function listCosts() {
  const bySize = $("by-size").checked, wanted = $("filter").value.toLowerCase();
  const name = c => c.Kind ? `${c.Kind} ${c.Name}` : c.Name, comm = c => c.Label ? `${c.Label} (${c.Comm})` : c.Comm;
  const all = ranks.reduce((sum, r) => sum + r.elapsed_ns, 0) || 1;
  let rows = (job.Costs ?? []).filter(c => `${name(c)} ${comm(c)}`.toLowerCase().includes(wanted));
  if (bySize) rows = rows.flatMap(c => Object.entries(c.Classes).map(([bytes, sum]) => ({ ...c, ...sum, Class: Number(bytes) })));
  table("costs", [
    ["Operation", name], ["Communicator", comm], ["Ranks", c => c.Size, count],
    ["Calls", c => c.Calls, count], ["Bytes", c => c.Bytes, size], ["Time", c => c.Time, time],
    ["Of the job", c => c.Time / all, percent], ["Per call", c => c.Time / c.Calls, time], ["On requests", c => c.Waiting, time],
    ...bySize ? [["Sizes up to", c => c.Class, size]] : [["Most in a rank", c => c.Most, time], ["That rank", c => c.Worst, String]],
  ], rows, 5);
}

document.title = $("title").textContent = `Profile of ${job.Program}`;
$("overview").textContent = `${plural(ranks.length, "rank")} on ${plural(job.Hosts, "host")}, ${time(job.Elapsed)}, ` +
  `${percent(job.Share)} in communication. Started ${job.Started.slice(0, 19).replace("T", " ")} UTC.`;
$("failure").hidden = !job.Failure;
$("failure").textContent = job.Failure && `The job failed: ${job.Failure}`;
for (const text of job.Findings ?? []) add($("findings"), "p", `${text[0].toUpperCase()}${text.slice(1)}.`);
drawTraffic();
drawTime();
$("costs-note").textContent = "Summed over the ranks. Waiting for a request counts for the call that started it." +
  (job.Operations > job.Costs?.length ? ` These are ${job.Costs.length} of ${count(job.Operations)}; profile.json has all.` : "");
$("filter").oninput = $("by-size").onchange = listCosts;
listCosts();
table("ranks", [
  ["Rank", r => r.rank, String], ["Host", r => r.state === "closed" ? r.host : `${r.host} (${r.state})`],
  ["Outside", computing, time], ["In calls", r => r.communicating_ns, time], ["Run queue", r => r.run_queue_ns, time],
  ["Sent", r => r.Sent, size], ["Received", r => r.Received, size],
  ...["Retries", "Steals", "Backlog", "Unexpected", "Sleeps"].map(name => [name, r => r.counters[name.toLowerCase()], count]),
  ["Retransmits", r => r.Retransmits, count],
], ranks, 0, 1);
table("transports", [
  ["Transport", t => t.Name], ["Messages", t => t.Messages, count], ["Bytes", t => t.Bytes, size], ["Retransmits", t => t.Retransmits, count],
], job.Transports ?? [], 2);
table("noise", [["Process", n => n.command], ["Id", n => n.pid, String], ["Rank", n => n.rank, String], ["Time", n => n.time_ns, time]],
  ranks.flatMap(r => (r.noise ?? []).map(n => ({ ...n, rank: r.rank }))), 3);
table("ports", [["Host", p => p.Host], ["Port", p => p.name], ["Counter", p => p.counter], ["Growth", p => p.growth, count]],
  (job.Ports ?? []).flatMap(p => Object.entries(p.counters ?? {}).map(([counter, growth]) => ({ ...p, counter, growth }))));
