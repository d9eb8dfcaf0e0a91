// Live parts ask on each `tick`. A tab that nobody is looking at asks for nothing.
const tick = () => document.hidden || htmx.trigger(document.body, "tick");
setInterval(tick, 3000);
document.addEventListener("visibilitychange", tick);

document.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  document.getElementById("offline").hidden = xhr.status > 0 && xhr.status < 500;
});

document.addEventListener("tick", () => {
  for (const time of document.querySelectorAll("time[data-left]")) {
    const minutes = Math.max(0, Math.floor((Date.parse(time.dateTime) - Date.now()) / 60000));
    const amounts = { d: Math.floor(minutes / 1440), h: Math.floor(minutes / 60) % 24, min: minutes % 60 };
    const parts = Object.entries(amounts).filter(([, n]) => n).map(([unit, n]) => `${n} ${unit}`);
    time.textContent = parts.slice(0, 2).join(" ") || "under a minute";
  }
});

// A large graph opens at the task that it was asked for.
const here = document.querySelector(".graph [aria-current] rect");
here?.closest(".graph").scrollTo(here.x.baseVal.value - 80, here.y.baseVal.value - 80);
