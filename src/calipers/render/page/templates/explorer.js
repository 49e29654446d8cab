// The threshold explorer. Every count and rate is text that Python wrote; this only picks the row.
(() => {
  const source = document.getElementById("thresholds");
  if (!source) return;
  const { start, texts, places, unitCosts, costDigits } = JSON.parse(source.textContent);
  const explorer = document.querySelector(".explorer");
  const slider = document.getElementById("threshold");
  const prices = ["fn", "fp"].map((kind) => document.getElementById(`cost-${kind}`));
  const last = places.length - 1;
  let row = start;

  const priced = () => prices.every((price) => price.validity.valid);
  const costAt = (index) =>
    prices[0].valueAsNumber * unitCosts.fn[index] + prices[1].valueAsNumber * unitCosts.fp[index];
  const costText = (cost) =>
    cost.toLocaleString("en-US", cost < 10 ** costDigits ? { maximumSignificantDigits: costDigits } : { maximumFractionDigits: 0 });

  // The first row with the least measure. Rows run from the highest threshold down.
  function least(measure) {
    let best = 0;
    for (let index = 1; index <= last; index++) {
      if (measure(index) < measure(best) * (1 - 1e-12)) best = index;
    }
    return best;
  }

  function show(index) {
    row = Math.max(0, Math.min(last, index));
    for (const node of explorer.querySelectorAll("[data-show]")) node.textContent = texts[node.dataset.show][row];
    document.getElementById("cost").textContent = priced() ? costText(costAt(row)) : "n/a";
    explorer.style.setProperty("--at", places[row]);
    const spoken = `${texts.threshold[row]}: precision ${texts.precision[row]}, recall ${texts.recall[row]}`;
    slider.setAttribute("aria-valuetext", spoken);
  }

  function move(index) {
    show(index);
    slider.value = places[row];
  }

  slider.addEventListener("input", () => {
    const place = slider.valueAsNumber;
    show(place === 0 ? last : least((index) => Math.abs(places[index] - place)));
  });
  slider.addEventListener("keydown", (event) => {
    const page = Math.ceil(last / 20);
    const steps = { ArrowLeft: 1, ArrowDown: 1, ArrowRight: -1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: last, End: -last };
    if (!(event.key in steps) || event.altKey || event.metaKey) return;
    event.preventDefault();
    move(row + steps[event.key]);
  });

  const toCheapest = () => move(priced() ? least(costAt) : row);
  for (const price of prices) {
    price.readOnly = false;
    price.addEventListener("input", toCheapest);
  }
  document.getElementById("cheapest").addEventListener("click", toCheapest);
  document.getElementById("reset").addEventListener("click", () => {
    for (const price of prices) price.value = price.defaultValue;
    move(start);
  });

  move(start);
  document.documentElement.classList.add("scripted");
})();
