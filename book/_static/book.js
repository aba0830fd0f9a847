// Whatever scrolls sideways can be reached, and so scrolled, with the keyboard.
function focusScrollers() {
  const boxes = "pre, div, table, span.math, mjx-container";
  for (const box of document.querySelectorAll(`.bd-article :is(${boxes})`)) {
    if (box.scrollWidth > box.clientWidth && /auto|scroll/.test(getComputedStyle(box).overflowX)) {
      box.tabIndex = 0;
    }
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

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const article = document.querySelector(".bd-article");
  if (article) new ResizeObserver(focusScrollers).observe(article);
});
