// Show the parameters of the trial nearest to the pointer. Points are placed as shares of the plot's box.
const { figure, searches } = JSON.parse(document.getElementById("hover").textContent);
const tip = document.getElementById("tip");
const REACH = 24; // pixels
const MARKER_RADIUS = 6; // a default or a winner covers the trials beneath it

function nearest(box, event) {
  let found = null;
  let least = REACH;
  for (const [search, names, points] of searches) {
    for (const point of points) {
      const [x, y, role] = point;
      const across = box.left + x * box.width - event.clientX;
      const down = box.bottom - y * box.height - event.clientY;
      const distance = Math.hypot(across, down) - (role ? MARKER_RADIUS : 0);
      if (distance < least) [least, found] = [distance, { search, names, point }];
    }
  }
  return found;
}

function show(event) {
  const plot = event.currentTarget.querySelector('[id^="plot-"]');
  const found = nearest(plot.getBoundingClientRect(), event);
  tip.hidden = !found;
  if (!found) return;
  const [, , role, result, ...values] = found.point;
  // Trials share their search's names; a marked point has parameters of its own, already named.
  const settings = role ? values : values.map((value, index) => `${found.names[index]}: ${value}`);
  tip.textContent = [`${found.search}, ${role || "trial"}`, result, ...settings].join("\n");
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.min(event.pageX + 14, rightmost)}px`;
  tip.style.top = `${event.pageY + 14}px`;
}

for (const drawing of document.getElementById(figure).querySelectorAll("svg")) {
  drawing.addEventListener("mousemove", show); // a tap sends these too
  drawing.addEventListener("mouseleave", () => (tip.hidden = true));
}
