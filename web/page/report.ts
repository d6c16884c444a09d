import {
  InputError,
  QuotaError,
  UnavailableError,
  type DatasetVersion,
  type Exception,
  type Level,
  type VerificationError,
  type Verdict,
} from "../src/index.js";
import { counted, element, isolated, notice } from "./dom.js";
import { sentence, type Answer } from "./tasks.js";

const forgers: Record<Level, string> = {
  development:
    "This level is for trying things out. Anyone on the server could forge this proof, and so learn what you asked.",
  host: "The server’s administrator could still forge this proof, and so learn what you asked. An outsider could not.",
  measured:
    "This holds against the server’s operator too, unless they tamper with its hardware, or break its firmware or programs.",
};

const signers: Record<Verdict["tpm"], string> = {
  chip: "A security chip (TPM)",
  firmware: "A security module in the processor (firmware TPM)",
  virtual: "A virtual security module (TPM), which its host controls,",
};

const exceptions: Record<Exception, string> = {
  "allowed-events": "other programs to run as the machine starts",
  "given-ek": "a TPM that no maker has certified",
  "early-dma": "plug-in cards to reach memory as the machine starts",
};

export function answerCards(answer: Answer): HTMLElement[] {
  const kind = answer.bad ? "card answer bad" : "card answer";
  return [element("section", { class: kind }, element("h2", {}, answer.heading), ...answer.body), proofCard(answer)];
}

function proofCard({ result, unit }: Answer): HTMLElement {
  const { verdict, disclosed } = result;
  const forger = forgers[verdict.level];
  const linked = disclosed.linkable ? " It can tell which other questions came from this browser." : "";
  const facts: [string, ...(Node | string)[]][] = [
    [
      "What was verified",
      `${signers[verdict.tpm]} signed that the auditor’s approved program gave this answer, to this very question.`,
    ],
    ["Machine", isolated(verdict.machines.join(", "))],
    ["Data", describeDataset(verdict.dataset)],
    [
      "The server saw",
      `Your network address, the time, the data’s name, and a padded count of ${counted(disclosed.count, unit)}.`,
      ` The question and the answer were encrypted.${linked}`,
    ],
  ];
  return element(
    "section",
    { class: `card level-${verdict.level}` },
    element("h2", {}, `Verified at level “${verdict.level}”`),
    verdict.level === "measured" ? element("p", {}, forger) : notice(forger),
    ...verdict.exceptions.map((exception) => notice(`As an exception, the auditor allowed ${exceptions[exception]}.`)),
    element("dl", {}, ...facts.flatMap(([term, ...text]) => [element("dt", {}, term), element("dd", {}, ...text)])),
    receiptLink(result.receipt),
    element(
      "p",
      { class: "hint" },
      "It holds neither question nor answer. Anyone can check it with ",
      element("code", {}, "argos verify"),
      ".",
    ),
  );
}

function describeDataset({ name, version, commitment }: DatasetVersion): string {
  const source = version === undefined ? "as the auditor pinned it" : `version ${version}, signed by its publisher`;
  return `${name}, ${source} (${commitment.slice(0, 12)})`;
}

function receiptLink(receipt: string): HTMLElement {
  const href = `data:application/json;charset=utf-8,${encodeURIComponent(receipt)}`;
  return element("a", { class: "button", href, download: "receipt.json" }, "Save the receipt");
}

export function failureCard(error: VerificationError): HTMLElement {
  const meaning =
    error.code === "expired"
      ? "The auditor’s or the publisher’s approval has run out, or this device’s clock is wrong."
      : "The server could not prove that it is what the auditor approved. It may be cheating.";
  return element(
    "section",
    { class: "card failure", role: "alert", tabindex: "-1" },
    element("h2", {}, "✕ Verification failed"),
    element("p", {}, element("strong", {}, "There is no result. "), meaning),
    element(
      "p",
      {},
      "Nothing that failed the check was decrypted. Do not ask again, and tell whoever hosts this page.",
    ),
    element("p", {}, element("code", {}, isolated(`${error.code}: ${error.message}`))),
  );
}

/** For what proves nothing against the server. */
export function problemCard(error: unknown): HTMLElement {
  const detail = isolated(sentence(error instanceof Error ? error.message : String(error)));
  const card = (heading: string, ...text: (Node | string)[]) =>
    element("section", { class: "card problem" }, element("h2", {}, heading), notice(...text));

  if (error instanceof InputError) {
    return card("That cannot be asked", detail);
  }
  if (error instanceof QuotaError) {
    return card("Today’s limit is reached", `Try again in ${counted(Math.ceil(error.retryAfter / 3600), "hour")}.`);
  }
  if (error instanceof UnavailableError) {
    // The server's own words are left out: it could use them to ask for the visitor's secret.
    return card("No answer from the server", `This is not a result. Try again later. (Cause: ${error.code})`);
  }
  return card("Something went wrong", detail);
}
