import { refuse } from "./text.js";

/** ToASCII without CheckHyphens and UseSTD3ASCIIRules: docs/spec/normalisation.md, "International names". */
export function toAscii(name: string): string {
  if (!/[^\w.\x80-\uffff-]/.test(name)) {
    // The last label keeps the parser from reading a number as an address.
    const url = `http://${name.replaceAll("ẞ", "ss")}.a`;
    if (URL.canParse(url)) return new URL(url).hostname.slice(0, -2);
  }
  return refuse("not a valid domain name");
}
