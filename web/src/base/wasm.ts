import { type Bytes, EMPTY, fromBase64 } from "./bytes.js";

export interface Kernel {
  memory: WebAssembly.Memory;
}

/** Compiles one of the kernels that the build embeds. A worker may do so synchronously. */
export function compile(base64: string): WebAssembly.Module {
  return new WebAssembly.Module(fromBase64(base64) ?? EMPTY);
}

/** A view of a buffer whose address the kernel exports. Its memory never grows, so the view stays valid. */
export function view(kernel: Kernel, address: WebAssembly.Global, size: number): Bytes {
  return new Uint8Array(kernel.memory.buffer, address.value as number, size);
}
