const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]"]+/g;

/** Parses JSON, but throws if a member repeats. Objects become maps, and natural numbers stay exact as bigints. */
export function parseJson(text: string): unknown {
  // The walk below relies on this for the syntax.
  /* one-document */ JSON.parse(text);
  const tokens = text.match(TOKENS) ?? [];
  let next = 0;

  function value(): unknown {
    const token = tokens[next++];
    if (token === "[") return elements();
    if (token === "{") return members();
    return /^\d+$/.test(token) ? BigInt(token) : JSON.parse(token);
  }

  function elements(): unknown[] {
    const list: unknown[] = [];
    while (tokens[next] !== "]") list.push(value());
    next++;
    return list;
  }

  function members(): Map<unknown, unknown> {
    const map = new Map<unknown, unknown>();
    while (tokens[next] !== "}") {
      const name = value();
      const isNew = /* field-once */ !map.has(name);
      if (!isNew) throw new SyntaxError("a member repeats");
      map.set(name, value());
    }
    next++;
    return map;
  }

  return value();
}
