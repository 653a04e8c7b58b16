// A file:// page cannot fetch files, but it can run scripts, so previews are loaded as JSONP.

const MAX_CACHE_BYTES = 300e6;
const BYTES_PER_PIXEL = 25; // two RGB float passes and a mask
const cachedFrames = new Map(); // by path, least recently used first

// The JSONP callback. Cached previews contain its name.
function deliver(value) {
  document.currentScript.payload = value;
}

function loadScript(path) {
  return new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = path;
    script.onload = script.onerror = () => {
      script.remove();
      if (script.payload) resolve(script.payload);
      else reject(new Error(`Cannot load ${path}. Keep the previews directory next to this page.`));
    };
    document.head.append(script);
  });
}

async function inflateBase64(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const valuesByCode = Float32Array.from({ length: 0x8000 >> settings.droppedBits }, (_, code) => {
  const halfBits = code << settings.droppedBits;
  const exponent = halfBits >> 10;
  const fraction = (halfBits & 1023) / 1024;
  return exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
});

// The inverse of `_encode_pass` in passes.py. Sums wrap around at 16 bits, as the deltas did.
async function decodePass(base64) {
  const bytes = await inflateBase64(base64);
  const valueCount = bytes.length / 2;
  const rowLength = 3 * settings.previewSize;
  const codes = new Uint16Array(valueCount);
  for (let i = 0; i < valueCount; i++) {
    const delta = bytes[i] + 256 * bytes[valueCount + i] - 128;
    codes[i] = delta + (i % rowLength >= 3 ? codes[i - 3] : 0);
  }
  for (let i = rowLength; i < valueCount; i++) codes[i] += codes[i - rowLength];
  const values = new Float32Array(valueCount);
  for (let i = 0; i < valueCount; i++) values[i] = valuesByCode[codes[i]];
  return values;
}

async function decodeFrame({ ambient, direct, mask }) {
  return {
    ambient: await decodePass(ambient),
    direct: direct ? await decodePass(direct) : new Float32Array(3 * settings.previewSize ** 2),
    mask: mask && (await inflateBase64(mask)),
  };
}

function loadFrame(directory, key) {
  const path = `${directory}/${key}.js`;
  const frame = cachedFrames.get(path) ?? loadScript(path).then(decodeFrame);
  cachedFrames.delete(path);
  cachedFrames.set(path, frame);
  if (cachedFrames.size * BYTES_PER_PIXEL * settings.previewSize ** 2 > MAX_CACHE_BYTES) {
    cachedFrames.delete(cachedFrames.keys().next().value);
  }
  return frame;
}
