// Whatever scrolls sideways can be reached, and so scrolled, with the keyboard.
function focusScrollers() {
  const boxes = "pre, div, table, span.math, mjx-container";
  for (const box of document.querySelectorAll(`.bd-article :is(${boxes})`)) {
    if (box.scrollWidth > box.clientWidth && /auto|scroll/.test(getComputedStyle(box).overflowX)) {
      box.tabIndex = 0;
    }
  }
}

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  const article = document.querySelector(".bd-article");
  if (article) new ResizeObserver(focusScrollers).observe(article);
});
