type Child = Node | string;

/** Makes an element. Strings become text, so nothing that a dataset or a server says is read as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, value);
  }
  made.append(...children);
  return made;
}

export function byId(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) {
    throw new Error(`the page has no #${id}`);
  }
  return found;
}

/** Keeps somebody else's text from changing the direction of the words around it. */
export function isolated(text: string): HTMLElement {
  return element("bdi", {}, text);
}

export function notice(...children: Child[]): HTMLElement {
  return element("p", { class: "notice" }, ...children);
}

/** Gives a control, which has an ID, its label and a hint. */
export function field(label: string, hint: string, control: HTMLElement): HTMLElement {
  const hintId = `${control.id}-hint`;
  control.setAttribute("aria-describedby", hintId);
  return element(
    "div",
    { class: "field" },
    element("label", { for: control.id }, label),
    element("p", { class: "hint", id: hintId }, hint),
    control,
  );
}

export function table(columns: string[], rows: string[][]): HTMLElement {
  const head = element("tr", {}, ...columns.map((name) => element("th", { scope: "col" }, isolated(name))));
  const body = element("tbody");
  for (const row of rows) {
    body.append(element("tr", {}, ...row.map((cell) => element("td", {}, isolated(cell)))));
  }
  // A keyboard can scroll only what it can focus.
  const frame = { class: "rows", tabindex: "0", role: "region", "aria-label": "Results" };
  return element("div", frame, element("table", {}, element("thead", {}, head), body));
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
