// A caller's server, auditor and token, given directly or as an invitation: docs/spec/formats.md, "Invitations".
import { parseJson } from "../base/json.js";
import type { Settings } from "../bridge/messages.js";
import { InputError } from "../errors.js";
import type { Invitation } from "../types.js";
import { parsePublicKey, type PublicKey } from "../verifier/note.js";

export interface Endpoint {
  /** Each gateway's URL, without a final slash. */
  gateways: string[];
  auditor: PublicKey;
  token: string;
}

export function readInvitation(invitation: Invitation | string): Settings {
  const members = membersOf(invitation);
  const known = ["format", "server", "auditor", "certificate", "token"];
  const wellFormed = members.every(([name, value]) => known.includes(String(name)) && typeof value === "string");
  const { format, server, auditor, token } = Object.fromEntries(members) as Partial<Invitation>;
  if (!wellFormed || format !== "argos-invitation/1" || !server) throw new InputError("not a valid invitation");
  return { server, auditor, token };
}

function membersOf(invitation: Invitation | string): [unknown, unknown][] {
  try {
    if (typeof invitation !== "string") return Object.entries(invitation);
    return invitation.length <= 2 ** 20 ? [...(parseJson(invitation.trim()) as Map<unknown, unknown>)] : [];
  } catch {
    return [];
  }
}

export async function checkSettings(settings: Settings): Promise<Endpoint> {
  const auditor = typeof settings.auditor === "string" && (await parsePublicKey(settings.auditor));
  if (!auditor) throw new InputError("the auditor's public key is missing or invalid");
  const token = settings.token?.trim() ?? "";
  if (!/^[!-~]{0,4096}$/.test(token)) throw new InputError("the token is invalid");

  const gateways = settings.server.split(",").map((text) => {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new InputError("the server must be an http or https URL, without credentials");
    }
    const loopback = /^(localhost|\[::1\]|127(\.\d+){3})$/.test(url.hostname);
    if (token && url.protocol === "http:" && !loopback) throw new InputError("a token needs an https server");
    return url.origin + url.pathname.replace(/\/+$/, "");
  });
  return { gateways, auditor, token };
}
