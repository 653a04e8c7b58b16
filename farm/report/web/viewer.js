// The viewer's controls. Text from the dataset enters the page only as `textContent`.

const PLAYBACK_INTERVAL_MS = 220;
const getElement = (id) => document.getElementById(id);
const getSliderValue = (id) => Number(getElement(id).value);
const formatSigned = (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)}`;

let view = null; // the payload of view.js, and its directory
let requestedDirectory = null;
let passes = null; // of the displayed frame
let tintSlider = null; // "kelvin", "hue", or null for white
let latestDrawId = 0; // keeps a slow call of `drawFrame` from overwriting a later one

function showWarning(text) {
  getElement("viewer-warning").textContent = text;
  getElement("viewer-warning").hidden = !text;
}

function showDetails(details) {
  const createElement = (tag, textContent) =>
    Object.assign(document.createElement(tag), { textContent });
  const rows = Object.entries(details).map(([name, text]) => [
    createElement("dt", name),
    createElement("dd", text),
  ]);
  getElement("details").replaceChildren(...rows.flat());
}

function readLighting(layer) {
  return {
    alpha: layer === "direct" ? 0 : getSliderValue("alpha"),
    gain: view.lit && (layer === "relit" || layer === "direct") ? 2 ** getSliderValue("stops") : 0,
    tint: tintSlider ? settings.tints[tintSlider][getSliderValue(tintSlider)] : [1, 1, 1],
    white: view.white / 2 ** getSliderValue("exposure"),
  };
}

function updateControls({ alpha, gain, tint }) {
  const labels = {
    frame: `${getSliderValue("frame") + 1} / ${view.frames.length}`,
    alpha: `× ${getSliderValue("alpha").toFixed(2)}`,
    stops: formatSigned(getSliderValue("stops")),
    kelvin: tintSlider === "kelvin" ? `${getSliderValue("kelvin")} K` : "off",
    hue: tintSlider === "hue" ? `${getSliderValue("hue")}°` : "off",
    exposure: formatSigned(getSliderValue("exposure")),
  };
  for (const [id, text] of Object.entries(labels)) getElement(`${id}-value`).textContent = text;
  getElement("formula").textContent = `${alpha.toFixed(2)} × ambient + ${gain.toFixed(2)} × direct ×`;
  getElement("swatch").style.background = formatSwatchColor(tint);
  getElement("swatch").title = tint.map((value) => value.toFixed(3)).join(", ");
  getElement("fixture-controls").disabled = !view.lit;
}

async function drawFrame() {
  if (!view || view.directory !== requestedDirectory) return;
  const drawId = ++latestDrawId;
  const layer = document.querySelector("[name=layer]:checked").value;
  const frame = layer === "plate" ? null : view.frames[getSliderValue("frame")];
  const key = frame?.key ?? view.plate;
  const lighting = readLighting(layer);
  updateControls(lighting);
  getElement("viewer").ariaBusy = true;
  const result = await loadFrame(view.directory, key).catch((error) => error);
  if (drawId !== latestDrawId) return;
  getElement("viewer").ariaBusy = false;
  getElement("key").textContent = key;
  if (result instanceof Error) return showError(result);
  passes = result;
  drawImage(getElement("image"), passes, lighting, getElement("mask").checked);
  drawOverlay(getElement("overlay"), view.frames, frame, {
    showBox: getElement("box").checked,
    showPath: getElement("path").checked,
  });
  showWarning(frame?.problem ? `Excluded from pairs: ${frame.problem}` : "");
  showDetails({ ...view.facts, ...(frame && describeFrame(frame)) });
  // Prefetch the next frame. An error is reported only when that frame is displayed.
  const nextFrame = view.frames[(getSliderValue("frame") + 1) % view.frames.length];
  loadFrame(view.directory, nextFrame.key).catch(() => {});
}

function describeFrame({ pose, visible, mask_area, box }) {
  return {
    position: `${pose.location.map((value) => value.toFixed(2)).join(", ")} m`,
    box: box?.join(", ") ?? "none",
    visible: `${(100 * visible).toFixed(0)}%`,
    "mask area": `${(100 * mask_area).toFixed(2)}% of the image`,
  };
}

function showError(error) {
  passes = null;
  for (const id of ["image", "overlay"]) getElement(id).getContext("2d").reset();
  showWarning(error.message);
}

async function openView(directory, frameKey) {
  requestedDirectory = directory;
  latestDrawId++;
  getElement("viewer").ariaBusy = true;
  const result = await loadScript(`${directory}/view.js`).catch((error) => error);
  if (directory !== requestedDirectory) return;
  if (result instanceof Error) {
    getElement("viewer").ariaBusy = false;
    return showError(result);
  }
  view = { ...result, directory };
  const frameIndex = view.frames.findIndex((frame) => frame.key === frameKey);
  getElement("frame").max = view.frames.length - 1;
  getElement("frame").value = frameIndex < 0 ? view.start : frameIndex;
  await drawFrame();
}

function stepFrame(step) {
  const frameCount = view?.frames.length ?? 1;
  getElement("frame").value = (getSliderValue("frame") + step + frameCount) % frameCount;
  drawFrame();
}

getElement("viewer").addEventListener("input", ({ target }) => {
  if (target.id in settings.tints) tintSlider = target.id;
  drawFrame();
});

for (const button of getElement("presets").children) {
  button.onclick = () => {
    for (const id of ["alpha", "stops", "kelvin", "hue", "exposure"]) {
      getElement(id).value = button.dataset[id] ?? getElement(id).defaultValue;
    }
    tintSlider = Object.keys(settings.tints).find((id) => id in button.dataset) ?? null;
    drawFrame();
  };
}

for (const [id, tints] of Object.entries(settings.tints)) {
  const colors = Object.values(tints).map(formatSwatchColor);
  getElement(id).style.background = `linear-gradient(to right, ${colors})`;
}

let playbackTimer = null;
getElement("play").onclick = () => {
  const advanceFrame = () => getElement("viewer").ariaBusy === "false" && stepFrame(1);
  playbackTimer = playbackTimer
    ? clearInterval(playbackTimer)
    : setInterval(advanceFrame, PLAYBACK_INTERVAL_MS);
  getElement("play").ariaPressed = Boolean(playbackTimer);
  getElement("play").textContent = playbackTimer ? "Pause" : "Play";
};

getElement("overlay").onpointermove = ({ offsetX, offsetY, target }) => {
  if (!passes) return;
  const size = settings.previewSize;
  const toPixel = (offset) =>
    Math.max(0, Math.min(Math.floor((offset / target.clientWidth) * size), size - 1));
  const start = 3 * (toPixel(offsetY) * size + toPixel(offsetX));
  const formatRgb = (pass) =>
    Array.from(pass.subarray(start, start + 3), (value) => value.toPrecision(2)).join(" ");
  getElement("pixel-values").textContent =
    `ambient ${formatRgb(passes.ambient)} · direct ${formatRgb(passes.direct)}`;
};
getElement("overlay").onpointerleave = () => (getElement("pixel-values").textContent = "");
