// Draws a frame: applies the relighting law and the tone map, then draws the overlays.

// Indexed by the square root of the linear value, so the steps are about uniform in display levels.
const TONE_STEPS = 4096;
const toneCurve = Uint8Array.from({ length: TONE_STEPS + 1 }, (_, step) =>
  Math.round(255 * (step / TONE_STEPS) ** (2 / settings.gamma)),
);

function toneMap(linearValue) {
  return toneCurve[(Math.sqrt(Math.min(linearValue, 1)) * TONE_STEPS + 0.5) | 0];
}

function drawImage(canvas, { ambient, direct, mask }, { alpha, gain, tint, white }, showMask) {
  const image = new ImageData(settings.previewSize, settings.previewSize);
  const pixels = image.data.fill(255);
  for (let channel = 0; channel < 3; channel++) {
    const ambientWeight = alpha / white;
    const directWeight = (gain * tint[channel]) / white;
    for (let source = channel, target = channel; target < pixels.length; source += 3, target += 4) {
      pixels[target] = toneMap(ambientWeight * ambient[source] + directWeight * direct[source]);
    }
  }
  if (showMask && mask) {
    mask.forEach((covered, i) => {
      if (covered) pixels.set([pixels[4 * i] / 4, 150 + pixels[4 * i + 1] / 4, 255], 4 * i);
    });
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawOverlay(canvas, frames, currentFrame, { showBox, showPath }) {
  const context = canvas.getContext("2d");
  const scaleBox = (corners) => corners.map((value) => (value * canvas.width) / settings.resolution);
  context.reset();
  Object.assign(context, { lineWidth: 3, shadowColor: "#000", shadowBlur: 4 });
  if (showPath) {
    const visibleFrames = frames.filter((frame) => frame.box);
    const centers = visibleFrames.map((frame) => {
      const [x0, y0, x1, y1] = scaleBox(frame.box);
      return [(x0 + x1) / 2, (y0 + y1) / 2];
    });
    context.strokeStyle = "#fff";
    context.beginPath();
    centers.forEach((center) => context.lineTo(...center));
    context.stroke();
    visibleFrames.forEach((frame, i) => {
      context.fillStyle = frame === currentFrame ? "#ffb454" : frame.problem ? "#ff6b6b" : "#fff";
      context.beginPath();
      context.arc(...centers[i], frame === currentFrame ? 11 : 7, 0, 2 * Math.PI);
      context.fill();
    });
  }
  if (showBox && currentFrame) {
    context.strokeStyle = "#5fe3a1";
    for (const [corners, dashes] of [[currentFrame.full_box, [10, 10]], [currentFrame.box, []]]) {
      if (!corners) continue;
      const [x0, y0, x1, y1] = scaleBox(corners);
      context.setLineDash(dashes);
      context.strokeRect(x0, y0, x1 - x0, y1 - y0);
    }
  }
}

function formatSwatchColor(tint) {
  return `rgb(${tint.map((value) => toneMap(value / Math.max(...tint)))})`;
}
