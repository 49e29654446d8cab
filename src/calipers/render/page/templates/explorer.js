// The threshold explorer. Python stored each model's counts, from the highest threshold down; this picks a row of them.
(() => {
  const byId = (id) => document.getElementById(id);
  if (!byId("thresholds")) return;
  const { tracks, along, digits, width } = JSON.parse(byId("thresholds").textContent);
  const explorer = document.querySelector(".explorer");
  const plot = explorer.querySelector(".plot");
  const [slider, typed, target, rate] = ["threshold", "typed", "target", "rate"].map(byId);
  const prices = [byId("cost-fn"), byId("cost-fp")];
  const SLACK = 1e-12; // sums of weights miss an exact tie by rounding
  const lastOf = (model) => model.places.length - 1;

  const unpack = ([type, text]) => [...new window[type](Uint8Array.from(atob(text), (byte) => byte.charCodeAt()).buffer)];

  // The weight at and above each row, and below it. Each is summed from its own end, so that no rows make exactly 0.
  function sides(weights) {
    const sums = (list, sum = 0) => list.map((weight) => (sum += weight));
    return [sums(weights), sums([...weights.slice(1), 0].reverse()).reverse()];
  }

  const models = tracks.map((track) => {
    const [[tp, fn], [fp, tn]] = [track.positives, track.negatives].map(unpack).map(sides);
    return {
      ...track,
      thresholds: track.thresholds.split(";"),
      places: unpack(track.places).map((place) => place / width),
      counts: { tp, fp, fn, tn },
      amounts: track.amounts && { fn: unpack(track.amounts.fn), fp: unpack(track.amounts.fp) },
      above: unpack(track.above),
      below: track.below && unpack(track.below),
    };
  });

  // Numbers, read and written.

  // A comma is a decimal point, unless it could be a thousands separator: "1,000" is refused.
  function read(text) {
    const plain = /^[+-]?[1-9]\d{0,2},\d{3}$/.test(text) ? "" : text.replace(",", ".");
    return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && isFinite(plain) ? Number(plain) : NaN;
  }

  const [small, large] = [{ maximumSignificantDigits: digits }, { maximumFractionDigits: 0 }].map((style) => new Intl.NumberFormat("en-US", style));
  const amountText = (amount) => (amount < 10 ** digits ? small : large).format(amount);

  // Three decimals, and more wherever those would round up to a round number, which could be a target that it misses.
  function rateText(value) {
    if (Number.isNaN(value)) return "n/a";
    const end = Math.min(value, 1 - value);
    let places = end > SLACK ? Math.min(Math.max(3, 1 - Math.floor(Math.log10(end))), 10) : 3;
    const misleads = (shown) => Math.abs(shown * 200 - Math.round(shown * 200)) < 1e-9 && shown - value > SLACK;
    while (places < 10 && misleads(Number(value.toFixed(places)))) places++;
    return value.toFixed(places);
  }

  function ratesAt({ counts }, row) {
    const [tp, fp, fn, tn] = [counts.tp[row], counts.fp[row], counts.fn[row], counts.tn[row]];
    const total = tp + fp + fn + tn;
    return {
      precision: tp / (tp + fp), recall: tp / (tp + fn), specificity: tn / (tn + fp),
      f1: (2 * tp) / (2 * tp + fp + fn), accuracy: (tp + tn) / total, flagged: (tp + fp) / total,
    };
  }

  function costOf({ counts, amounts }) {
    const [miss, alarm] = prices.map((price) => read(price.value.trim())).map((price) => (price >= 0 ? price : NaN));
    const total = counts.tp[0] + counts.fp[0] + counts.fn[0] + counts.tn[0];
    const { fn, fp } = amounts ?? counts;
    return (row, alarmsRow = row) => (miss * fn[row] + alarm * fp[alarmsRow]) / total;
  }

  // Choosing a row. Each choice is the row, and what the reader must know about it.

  function least(model, measure) {
    let best = 0;
    for (let row = 1; row <= lastOf(model); row++) {
      if (measure(row) < measure(best) - SLACK * Math.abs(measure(best))) best = row;
    }
    return best;
  }

  function nearest(model, place) {
    if (place <= 0 || place >= 1) return [(place <= 0) === (along === "threshold") ? lastOf(model) : 0];
    return [least(model, (row) => Math.abs(model.places[row] - place))];
  }

  function atThreshold(model, threshold) {
    const sought = model.single ? Math.fround(threshold) : threshold;
    const row = Math.max(0, model.above.findLastIndex((score) => score >= sought));
    if (!model.below || sought > model.below[row]) return [row];
    const lower = Math.min(row + 1, lastOf(model));
    const chosen = model.above[row] - sought <= sought - model.above[lower] ? row : lower;
    return [chosen, `the page has no counts at ${threshold}, so these are at ${model.thresholds[chosen]}, the nearest that it holds.`];
  }

  // As the rule "recall>=0.9" does: the best precision for a recall, and otherwise the best recall.
  function atTarget(model, name, bar) {
    const other = name === "recall" ? "precision" : "recall";
    const meets = (rates) => rates[name] >= bar - SLACK;
    const row = least(model, (index) => {
      const rates = ratesAt(model, index);
      return meets(rates) ? -(rates[other] || 0) : 2 - (rates[name] || 0);
    });
    const among = model.below ? `of the ${model.places.length} thresholds on this page` : "of all thresholds";
    if (!meets(ratesAt(model, row))) return [row, `none ${among} has ${name} of at least ${bar}. This comes closest.`];
    return [row, `this has the best ${other} ${among} with ${name} of at least ${bar}.`];
  }

  function cheapest(model) {
    const cost = costOf(model);
    const row = least(model, cost);
    // Between two rows, misses are at least the lower one's and false alarms at least the higher one's.
    const floor = Math.min(...model.places.slice(1).map((_, higher) => cost(higher + 1, higher)));
    if (model.holdsCheapest || floor >= cost(row)) return [row, "this is the cheapest of all thresholds."];
    const saving = Math.ceil((1 - floor / cost(row)) * 1000) / 10;
    return [row, `this is the cheapest of the ${model.places.length} thresholds on this page. One between them could cost up to ${saving}% less.`];
  }

  // Showing it.

  function textsAt(model) {
    const cost = costOf(model)(model.row);
    const texts = { threshold: model.thresholds[model.row], cost: Number.isNaN(cost) ? "n/a" : amountText(cost) };
    for (const [name, column] of Object.entries(model.counts)) texts[name] = amountText(column[model.row]);
    for (const [name, value] of Object.entries(ratesAt(model, model.row))) texts[name] = rateText(value);
    return texts;
  }

  function say(remarks) {
    const alike = new Set(remarks).size === 1;
    const lead = (remark) => (models.length > 1 ? `For each model, ${remark}` : remark[0].toUpperCase() + remark.slice(1));
    const lines = alike ? [remarks[0] && lead(remarks[0])] : remarks.map((remark, index) => remark && `${models[index].name}: ${remark}`);
    byId("answer").textContent = lines.filter(Boolean).join("\n");
  }

  // `source` is the field that asked. The others are emptied, since they no longer describe what is shown.
  function show(choose, source, threshold) {
    const choices = models.map(choose);
    models.forEach((model, index) => (model.row = Math.max(0, Math.min(lastOf(model), choices[index][0]))));
    const texts = models.map(textsAt);
    if (threshold !== undefined) choices.forEach(([, remark], index) => remark || (texts[index].threshold = String(threshold)));
    for (const node of explorer.querySelectorAll("[data-show], #cost")) {
      node.textContent = texts[node.dataset.model ?? 0][node.dataset.show ?? "cost"];
    }
    const places = models.map((model) => model.places[model.row]);
    explorer.querySelectorAll(".marker").forEach((marker, index) => marker.style.setProperty("--at", places[index]));
    explorer.style.setProperty("--at", places[0]);
    if (source !== slider) slider.value = places[0];
    slider.setAttribute("aria-valuetext", `${texts[0].threshold}: precision ${texts[0].precision}, recall ${texts[0].recall}`);
    for (const field of [typed, target]) {
      if (field !== source) field.value = "";
      field.removeAttribute("aria-invalid");
    }
    say(choices.map(([, remark]) => remark));
  }

  function refuse(field, wanted) {
    show((model) => [model.row], field);
    if (!field.value.trim() && !prices.includes(field)) return;
    field.setAttribute("aria-invalid", "true");
    byId("answer").textContent = `Type ${wanted}, with no thousands separator.`;
  }

  // The controls.

  const toPlace = (place, source) => show((model) => nearest(model, place), source);

  function toTyped() {
    const threshold = read(typed.value.trim());
    if (Number.isNaN(threshold)) refuse(typed, "a number, such as 0.25");
    else show((model) => atThreshold(model, threshold), typed, threshold);
  }

  function toTarget() {
    const number = read(target.value.replace(/%\s*$/, "").trim());
    const bar = target.value.includes("%") || number > 1 ? Number((number / 100).toPrecision(14)) : number;
    if (bar >= 0 && bar <= 1) show((model) => atTarget(model, rate.value, bar), target);
    else refuse(target, "a share, such as 0.9 or 90%");
  }

  function toCheapest() {
    for (const price of prices) price.removeAttribute("aria-invalid");
    const wrong = prices.filter((price) => !(read(price.value.trim()) >= 0));
    for (const price of wrong) refuse(price, "a cost of 0 or more, such as 2.5");
    if (!wrong.length) show(cheapest);
  }

  function reset() {
    for (const price of prices) {
      price.value = price.defaultValue;
      price.removeAttribute("aria-invalid");
    }
    show((model) => [model.start]);
  }

  slider.addEventListener("input", () => toPlace(slider.valueAsNumber, slider));
  slider.addEventListener("keydown", (event) => {
    const [first] = models;
    const page = Math.ceil(lastOf(first) / 20);
    const steps = { ArrowLeft: 1, ArrowDown: 1, ArrowRight: -1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: 0, End: 0 };
    if (!(event.key in steps) || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (!steps[event.key]) return toPlace(Number(event.key === "End"));
    const row = Math.max(0, Math.min(lastOf(first), first.row + steps[event.key] * (along === "threshold" ? 1 : -1)));
    show((model) => (model === first ? [row] : nearest(model, first.places[row])));
  });

  // A finger moves the threshold by a tap or a sideways drag. Any other swipe scrolls, and cancels the pointer.
  let press = null;
  function follow(event) {
    const box = plot.getBoundingClientRect();
    toPlace((event.clientX - box.left) / box.width);
  }
  plot.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    press = { x: event.clientX, y: event.clientY, dragging: event.pointerType === "mouse" };
    plot.setPointerCapture(event.pointerId);
    if (press.dragging) follow(event);
  });
  plot.addEventListener("pointermove", (event) => {
    if (!press) return;
    press.dragging ||= Math.abs(event.clientX - press.x) > Math.max(8, 2 * Math.abs(event.clientY - press.y));
    if (press.dragging) follow(event);
  });
  plot.addEventListener("pointerup", (event) => {
    if (press && (press.dragging || Math.abs(event.clientY - press.y) < 8)) {
      follow(event);
      slider.focus({ preventScroll: true });
    }
    press = null;
  });
  plot.addEventListener("pointercancel", () => (press = null));

  for (const [field, act] of [[typed, toTyped], [target, toTarget], [rate, toTarget], ...prices.map((price) => [price, toCheapest])]) {
    field.readOnly = false;
    field.addEventListener("input", act);
  }
  byId("cheapest").addEventListener("click", toCheapest);
  byId("reset").addEventListener("click", reset);

  reset();
  document.documentElement.classList.add("scripted");
})();
