// Each layer's slices are grey pictures: a class's number, or the heat from 0 to 255. An empty one is left out.

async function valuesOf(address) {
  const image = new Image();
  image.src = address;
  await image.decode();
  const pen = new OffscreenCanvas(image.width, image.height).getContext("2d");
  pen.drawImage(image, 0, 0);
  const bytes = pen.getImageData(0, 0, image.width, image.height).data;
  const side = image.width;
  return { side, at: (x, y) => (x < 0 || y < 0 || x >= side || y >= side ? 0 : bytes[4 * (y * side + x)]) };
}

function colourOf(number) {
  return CLASS_COLOURS[(number - 1) % CLASS_COLOURS.length];
}

function paint(pen, { side, at }, colour) {
  const pixels = new ImageData(side, side);
  for (let place = 0; place < side * side; ++place) {
    const value = at(place % side, Math.floor(place / side));
    if (value) pixels.data.set(colour(value), 4 * place);
  }
  const small = new OffscreenCanvas(side, side);
  small.getContext("2d").putImageData(pixels, 0, 0);
  pen.drawImage(small, 0, 0, pen.canvas.width, pen.canvas.height);
}

function outline(pen, { side, at }) {
  const step = pen.canvas.width / side;
  const width = pen.canvas.width / 200;
  for (let y = 0; y < side; ++y) {
    for (let x = 0; x < side; ++x) {
      const value = at(x, y);
      if (!value) continue;
      pen.fillStyle = `rgb(${colourOf(value)})`;
      if (at(x - 1, y) !== value) pen.fillRect(x * step, y * step, width, step);
      if (at(x + 1, y) !== value) pen.fillRect((x + 1) * step - width, y * step, width, step);
      if (at(x, y - 1) !== value) pen.fillRect(x * step, y * step, step, width);
      if (at(x, y + 1) !== value) pen.fillRect(x * step, (y + 1) * step - width, step, width);
    }
  }
}

function drawLayer(pen, kind, values) {
  pen.imageSmoothingEnabled = kind === "heat";
  if (kind === "predicted") outline(pen, values);
  if (kind === "true") paint(pen, values, (value) => [...colourOf(value), 90]);
  if (kind === "heat") paint(pen, values, (value) => [255, (value * value) / 255, 0, Math.min(1.5 * value, 180)]);
}

function startViewer(figure) {
  const view = JSON.parse(figure.dataset.view);
  const part = (selector) => figure.querySelector(selector);
  const slider = part("input");
  const choice = part("select");
  const pen = part("canvas").getContext("2d");
  pen.canvas.width = pen.canvas.height = 800;
  let latest = 0;

  const boxes = view.layers.map((layer) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: layer.on, onchange: draw });
    part(".layers").appendChild(document.createElement("label")).append(box, " " + layer.name);
    return box;
  });
  view.classes.forEach((name, place) => {
    const swatch = Object.assign(document.createElement("i"), { className: "swatch" });
    swatch.style.background = `rgb(${colourOf(place + 1)})`;
    part(".layers").appendChild(document.createElement("span")).append(swatch, name);
  });

  async function draw() {
    const slice = view.series[choice.selectedIndex].slices[slider.value];
    const turn = ++latest;
    const shown = view.layers.map((_, place) => boxes[place].checked && slice.layers[place]);
    const decoded = await Promise.all(shown.map((address) => address && valuesOf(address)));
    if (turn !== latest) return;
    part("img").src = slice.picture;
    part(".place").textContent = slice.place;
    pen.clearRect(0, 0, pen.canvas.width, pen.canvas.height);
    decoded.forEach((values, place) => values && drawLayer(pen, view.layers[place].kind, values));
  }

  function showSeries() {
    const series = view.series[choice.selectedIndex];
    slider.max = series.slices.length - 1;
    slider.value = series.key;
    ["left", "top", "right", "bottom"].forEach((side, place) => (part("." + side).textContent = series.sides[place]));
    draw();
  }

  choice.append(...view.series.map((series) => new Option(series.name)));
  choice.selectedIndex = view.first;
  choice.hidden = view.series.length < 2;
  choice.onchange = showSeries;
  slider.oninput = draw;
  part(".screen").onwheel = (event) => {
    const before = slider.value;
    slider.value = Number(before) + Math.sign(event.deltaY);
    // At the end of the stack, the page scrolls on.
    if (slider.value === before) return;
    event.preventDefault();
    draw();
  };
  showSeries();
}

document.querySelectorAll(".viewer").forEach(startViewer);

// Paper has nothing to unfold.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
addEventListener("hashchange", () => document.querySelector(":target > details:first-child")?.setAttribute("open", ""));
