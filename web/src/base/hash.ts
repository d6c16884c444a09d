import { type Bytes, concat, type Part } from "./bytes.js";

export async function hash(algorithm: string, ...parts: Part[]): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest(algorithm, concat(parts)));
}

export function sha256(...parts: Part[]): Promise<Bytes> {
  return hash("SHA-256", ...parts);
}

/** The protocol's H, under the label `argos/v1/NAME`. */
export function digest(name: string, ...parts: Part[]): Promise<Bytes> {
  const label = `argos/v1/${name}`;
  return sha256([label.length], label, ...parts);
}
