// Pointing at the cost plot shows the nearest point's parameters. Points are placed as shares of the plot's box.
const { figure, marks, trials } = JSON.parse(document.getElementById("tips").textContent);
const tip = document.getElementById("tip");
const REACH = 24; // pixels
const MARK_RADIUS = 6; // a default or a winner covers the trials beneath it
const GAP = 12;

function nearest(box, event) {
  let found = null;
  let least = REACH;
  for (const [points, radius] of [[marks, MARK_RADIUS], [trials, 0]]) {
    for (const [x, y, text] of points) {
      const across = box.left + x * box.width - event.clientX;
      const down = box.bottom - y * box.height - event.clientY;
      const distance = Math.hypot(across, down) - radius;
      if (distance < least) [least, found] = [distance, text];
    }
  }
  return found;
}

// After the pointer if there is room, or else before it, and never off the screen.
function beside(pointer, size, room) {
  const start = pointer + GAP + size <= room ? pointer + GAP : pointer - GAP - size;
  return `${Math.max(start, 0)}px`;
}

function show(event) {
  const plot = event.currentTarget.querySelector('[id^="plot-"]');
  const text = nearest(plot.getBoundingClientRect(), event);
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = beside(event.clientY, tip.offsetHeight, window.innerHeight);
}

for (const drawing of document.getElementById(figure).querySelectorAll("svg")) {
  drawing.addEventListener("mousemove", show); // a tap sends these too
  drawing.addEventListener("mouseleave", () => (tip.hidden = true));
}
window.addEventListener("scroll", () => (tip.hidden = true));

// MLflow shows this file alone, as a blob in a sandbox, where following any link leads nowhere.
if (location.protocol === "blob:") {
  for (const link of document.querySelectorAll("a")) {
    const target = link.getAttribute("href");
    if (target.startsWith("#")) {
      link.addEventListener("click", (event) => {
        event.preventDefault();
        document.getElementById(target.slice(1)).scrollIntoView();
      });
    } else {
      link.replaceWith(Object.assign(document.createElement("span"), { textContent: link.textContent }));
    }
  }
}
