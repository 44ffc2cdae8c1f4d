// Frames are delta-encoded: each holds only the columns that changed, as base64 of a typed array.

const ARRAY_TYPES = { f4: Float32Array, u1: Uint8Array, u2: Uint16Array };

/** Return `frames` with every column decoded. Consecutive frames share the arrays of unchanged columns. */
export function unpackFrames(frames) {
  const columns = {};
  return frames.map(({ changed, ...frame }) => {
    for (const [name, [type, text]] of Object.entries(changed)) {
      columns[name] = new ARRAY_TYPES[type](decodeBase64(text).buffer);
    }
    return { ...frame, ...columns };
  });
}

export function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
