// Whatever scrolls sideways says so, and can be reached, and so scrolled, with the keyboard.
function markScrollers() {
  const boxes = "pre, div, table, span.math, mjx-container";
  const scrolls = (box) =>
    box.scrollWidth > box.clientWidth + 2 && /auto|scroll/.test(getComputedStyle(box).overflowX);
  const found = [...document.querySelectorAll(`.bd-article :is(${boxes})`)].filter(scrolls);
  for (const box of document.querySelectorAll(".scrolls")) box.classList.remove("scrolls");
  for (const box of found) {
    box.classList.add("scrolls");
    box.tabIndex = 0;
  }
}

// On a phone, a table of sentences becomes a list of rows, in which each cell has its heading.
function labelCells(table) {
  const headings = table.querySelectorAll("thead th");
  const cells = [...table.querySelectorAll("td")];
  if (!cells.some((cell) => cell.textContent.match(/(?<=^|\s)[a-z]{2,}/gi)?.length >= 9)) return;
  table.classList.add("wordy");
  for (const cell of cells) {
    const label = headings[cell.cellIndex]?.firstElementChild?.cloneNode(true);
    if (!label || !cell.cellIndex || !cell.textContent.trim()) continue;
    label.className = "column-name";
    cell.prepend(label);
  }
}

// Plotly's slider and buttons answer only to the mouse. Arrow keys move, and the space bar plays.
function addKeys(plot) {
  const { steps, active } = plot.layout.sliders[0];
  const [play, stop] = plot.layout.updatemenus[0].buttons;
  const press = (button) => Plotly.animate(plot, ...button.args);
  const last = steps.length - 1;
  let at, playing;
  const announce = (frame) => {
    at = frame;
    Object.assign(plot, { ariaValueNow: at, ariaValueText: steps[at].label });
  };
  Object.assign(plot, { tabIndex: 0, role: "slider", ariaValueMin: 0, ariaValueMax: last });
  plot.ariaLabel = plot.parentNode.ariaLabel;
  announce(active);
  plot.on("plotly_animatingframe", ({ name }) => announce(Number(name)));
  plot.on("plotly_animated", () => (playing = false));
  plot.on("plotly_buttonclicked", ({ button }) => (playing = button.label === play.label));
  plot.addEventListener("pointerdown", () => plot.focus({ preventScroll: true }));
  // The theme turns the page on the left and right arrows, so it must not hear them.
  plot.addEventListener("keydown", (event) => {
    const to = {
      ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1,
      PageDown: at - 10, PageUp: at + 10, Home: 0, End: last,
    }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (to === undefined && event.key !== " ") return;
    event.preventDefault();
    event.stopPropagation();
    playing = to === undefined && !playing;
    if (to === undefined) press(playing ? play : stop);
    else press(steps[Math.max(0, Math.min(last, to))]);
  });
}

// This comes before MathJax, and before Sphinx highlights the words of a search.
document.addEventListener("readystatechange", () => {
  const all = (selector) => document.querySelectorAll(selector);
  all(".bd-article table").forEach(labelCells);
  // A highlight would cut a formula's TeX in two.
  all(".math").forEach((math) => math.classList.add("nohighlight"));
  // A solution's title is its switch, so it cannot be a link as well.
  all(".dropdown > .admonition-title a").forEach((link) => link.replaceWith(...link.childNodes));
  // A fold is named by the words that it shows, so that a voice command can find it.
  all("summary[aria-label]").forEach((fold) => fold.removeAttribute("aria-label"));
  // A browser starts neither modules nor workers from a file, so the runner cannot say this itself.
  if (location.protocol === "file:" && all("script[data-numpy]").length) {
    const hint = `<p>To edit and run this program here, serve the site's folder with
      <code>python -m http.server --bind 127.0.0.1</code>, and open the address that it prints.</p>`;
    all(".tag_from-scratch").forEach((cell) => cell.insertAdjacentHTML("beforebegin", hint));
  }
  // On a phone, a drawer would cover the place that its link leads to.
  for (const link of all(".bd-sidebar-primary a, .bd-sidebar-secondary a")) {
    link.addEventListener("click", () => {
      all("input.sidebar-toggle").forEach((drawer) => (drawer.checked = false));
    });
  }
}, { once: true });

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const article = document.querySelector(".bd-article");
  if (article) new ResizeObserver(markScrollers).observe(article);
});
