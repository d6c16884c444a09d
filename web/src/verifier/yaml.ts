// The YAML that earlier releases signed, and no more of it: docs/spec/policy.md, "The YAML form". It is read only
// after its signature has passed. A general parser would be over half the size of the whole client for PIR.
import { fromBase64 } from "../base/bytes.js";

const QUOTED = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"|'[^']*(?:''[^']*)*'`;
const MEMBER = new RegExp(`^(${QUOTED}|[\\w.:+-]+?):(?: (.*))?$`, "s");
const FLOW_ELEMENT = new RegExp(`(?:!!binary )?(?:${QUOTED}|[^,[\\]{} ][^,[\\]{}]*)`, "gs");
const WHOLLY_QUOTED = new RegExp(`^(?:${QUOTED})$`, "s");

/** Each escape's letter, and at the same place its character. */
const ESCAPES = ['0abtnvfre"\\N_LP', '\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029'];

function invalid(): never {
  throw new SyntaxError("not the YAML of a signed policy");
}

/** Mappings become maps. Scalars stay text, but for `null` and `!!binary`. */
export function parseYaml(text: string): unknown {
  const lines = text.replace(/\n$/, "").split("\n");
  let next = 0;

  /** Whether the next line is indented by exactly that much. */
  const isAt = (indent: number) => lines.at(next)?.search(/[^ ]/) === indent;

  function block(indent: number): unknown {
    if (!isAt(indent)) return null;
    return lines[next].startsWith("- ", indent) ? sequence(indent) : mapping(indent);
  }

  function sequence(indent: number): unknown[] {
    const elements: unknown[] = [];
    while (isAt(indent) && lines[next].startsWith("- ", indent)) {
      const rest = lines[next].slice(indent + 2);
      if (MEMBER.test(rest)) {
        lines[next] = lines[next].replace("-", " ");
        elements.push(mapping(indent + 2));
      } else {
        next++;
        elements.push(value(rest, indent));
      }
    }
    return elements;
  }

  function mapping(indent: number): Map<unknown, unknown> {
    const members = new Map<unknown, unknown>();
    while (isAt(indent)) {
      const [, key, rest = ""] = MEMBER.exec(lines[next++].slice(indent)) ?? invalid();
      const name = scalar(key);
      const isNew = /* field-once */ !members.has(name);
      members.set(isNew ? name : invalid(), rest ? value(rest, indent) : block(indent + 2));
    }
    return members;
  }

  function value(written: string, indent: number): unknown {
    const opening = /^(!!binary )?\|2?([+-]?)$/.exec(written);
    if (!opening) return inline(written);
    const [, binary, chomping] = opening;

    let literal = "";
    while (lines.at(next) === "" || lines.at(next)?.startsWith(" ".repeat(indent + 2))) {
      literal += `${lines[next++].slice(indent + 2)}\n`;
    }
    if (binary) return fromBase64(literal.replaceAll("\n", "")) ?? invalid();
    return chomping === "+" ? literal : literal.replace(/\n+$/, chomping ? "" : "\n");
  }

  const document = mapping(0);
  return /* one-document */ next === lines.length ? document : invalid();
}

function inline(written: string): unknown {
  if (written === "{}") return new Map();
  if (!written.startsWith("[")) return scalar(written);
  const elements = written.match(FLOW_ELEMENT) ?? [];
  return `[${elements.join(", ")}]` === written ? elements.map(scalar) : invalid();
}

function scalar(written: string): unknown {
  if (written.startsWith("!!binary ")) return fromBase64(String(scalar(written.slice(9)))) ?? invalid();
  if (WHOLLY_QUOTED.test(written)) {
    const inside = written.slice(1, -1);
    return written.startsWith("'") ? inside.replaceAll("''", "'") : unescape(inside);
  }
  // These would be comments, anchors, tags or collections to a whole parser.
  if (/^[ "'#&*!|>%@`[{]|: | #|[: ]$/.test(written)) invalid();
  return /^(null|Null|NULL|~)$/.test(written) ? null : written;
}

function unescape(text: string): string {
  return text.replace(/\\(x[\dA-Fa-f]{2}|u[\dA-Fa-f]{4}|U[\dA-Fa-f]{8}|.)/gs, (_, escape: string) => {
    if (escape.length > 1) return String.fromCodePoint(parseInt(escape.slice(1), 16));
    return ESCAPES[0].includes(escape) ? ESCAPES[1][ESCAPES[0].indexOf(escape)] : invalid();
  });
}
