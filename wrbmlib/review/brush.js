// The browser's half of the brush. It keeps no strokes: each goes to Python as soon as the pen lifts.
const ERASER = 255;
const PARTS = `
<nav class="classes"></nav>
<nav>
  <label>Size <input class="size" type="range" min="2" max="60" value="10"></label>
  <label>Mask <input class="fade" type="range" max="1" step="0.05" value="0.4"></label>
  <button class="undo">Undo</button>
  <button class="in" aria-label="Zoom in">+</button>
  <button class="out" aria-label="Zoom out">−</button>
  <button class="fit">Fit</button>
  <button class="train">Train</button>
  <button class="next">Next photo</button>
  <input class="name" aria-label="Photo" title="Type a photo's name and press Enter to open it">
</nav>
<div class="window" title="Drag to draw. The wheel zooms, and dragging with Shift moves the photo.">
  <div class="sheet"><img class="photo" alt=""><img class="mask" alt=""><img class="strokes" alt="">
    <svg preserveAspectRatio="none"><polyline/></svg></div>
</div>
<output></output>`;

function render({model, el}) {
  const root = Object.assign(document.createElement("div"), {className: "wrbm", innerHTML: PARTS});
  el.append(root);
  const part = (selector) => root.querySelector(selector);
  const [frame, sheet, line] = [".window", ".sheet", "polyline"].map(part);
  let view, label = 0, awaited = null, pen = null;
  let zoom = 1, centre = [0.5, 0.5];  // The point of the photo that is in the middle, as shares of its sides.

  function send(action, more = {}) {
    const id = String(Math.random());
    if (action !== "draw" && action !== "undo") {
      if (awaited) return;
      awaited = id;
      root.setAttribute("aria-busy", true);
      part("output").textContent = "Working…";
    }
    model.send({do: action, id, name: view.name, ...more});
  }

  function place() {
    const room = [frame.clientWidth, frame.clientHeight];
    const scale = zoom * Math.min(room[0] / view.size[0], room[1] / view.size[1]);
    const [width, height] = view.size.map((side) => side * scale);
    const box = {width, height, left: room[0] / 2 - centre[0] * width, top: room[1] / 2 - centre[1] * height};
    for (const key in box) sheet.style[key] = `${box[key]}px`;
  }

  function shares({clientX, clientY}) {
    const box = sheet.getBoundingClientRect();
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  }

  function zoomBy(factor, fixed = centre) {
    factor = Math.min(Math.max(zoom * factor, 1), 64) / zoom;
    zoom *= factor;
    centre = zoom === 1 ? [0.5, 0.5] : centre.map((own, k) => fixed[k] + (own - fixed[k]) / factor);
    place();
  }

  function showClasses() {
    const tools = [...view.classes.entries(), [ERASER, ["Eraser", "transparent"]]];
    part(".classes").replaceChildren(...tools.map(([value, [name, colour]]) => {
      const button = document.createElement("button");
      button.appendChild(document.createElement("i")).style.background = colour;
      button.append(name);
      button.setAttribute("aria-pressed", value === label);
      button.onclick = () => { label = value; showClasses(); };
      return button;
    }));
  }

  function showView() {
    const another = view?.name !== model.get("view").name;
    view = model.get("view");
    if (view.answers === awaited) awaited = null;
    root.setAttribute("aria-busy", Boolean(awaited));
    part("svg").setAttribute("viewBox", `0 0 ${view.size.join(" ")}`);
    part("output").textContent = view.status;
    part(".name").value = view.name;
    part(".undo").disabled = !view.undoable;
    if (!pen) line.setAttribute("points", "");
    if (another) { showClasses(); zoomBy(0); }
  }

  frame.onpointerdown = (event) => {
    const corner = frame.getBoundingClientRect();  // It resizes the window.
    if (awaited || pen || (event.clientX > corner.right - 16 && event.clientY > corner.bottom - 16)) return;
    event.preventDefault();
    frame.setPointerCapture(event.pointerId);
    const width = part(".size").value * view.size[0] / sheet.clientWidth;
    pen = event.shiftKey || event.button ? {held: shares(event)} : {stroke: {label, width, points: []}};
    line.setAttribute("stroke", view.classes[label]?.[1] ?? "#fff8");
    line.setAttribute("stroke-width", width);
    frame.onpointermove(event);
  };
  frame.onpointermove = (event) => {
    if (pen?.stroke) {
      pen.stroke.points.push(shares(event).map((share, k) => share * view.size[k]));
      line.setAttribute("points", [pen.stroke.points[0], ...pen.stroke.points].join(" "));
    } else if (pen) {
      centre = shares(event).map((share, k) => Math.min(Math.max(centre[k] + pen.held[k] - share, 0), 1));
      place();
    }
  };
  frame.onpointerup = frame.onpointercancel = () => {
    if (pen?.stroke) send("draw", {stroke: pen.stroke});
    pen = null;
  };
  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2, shares(event));
  }, {passive: false});
  for (const action of ["undo", "train", "next"]) part(`.${action}`).onclick = () => send(action);
  for (const [name, factor] of [["in", 1.5], ["out", 1 / 1.5], ["fit", 0]]) part(`.${name}`).onclick = () => zoomBy(factor);
  part(".name").onkeydown = ({key, target}) => { if (key === "Enter") send("open", {typed: target.value}); };
  (part(".fade").oninput = () => { part(".mask").style.opacity = part(".fade").value; })();

  for (const name of ["photo", "mask", "strokes"]) {
    const image = part(`img.${name}`);
    const show = () => {
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(new Blob([model.get(name)]));
    };
    model.on(`change:${name}`, show);
    show();
  }
  model.on("change:view", showView);
  showView();
  const observer = new ResizeObserver(place);
  observer.observe(frame);
  return () => observer.disconnect();
}

export default {render};
