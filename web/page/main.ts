/** The page that `argos page` writes: a form for each dataset, and what became of its question. */
import { connect, VerificationError, type Argos, type Progress } from "../src/index.js";
import { byId, element, notice } from "./dom.js";
import { answerCards, failureCard, problemCard } from "./report.js";
import { taskMakers, type Task } from "./tasks.js";

interface Settings {
  server: string;
  auditor: string;
  datasets: { name: string; title?: string }[];
}

/** What a button of the menu shows. */
interface Panel {
  title: string;
  content: HTMLElement;
}

const phases: Record<Progress["phase"], string> = {
  connecting: "Checking the auditor’s policy",
  encrypting: "Encrypting",
  querying: "Waiting for the answer and its proof",
  decrypting: "Decrypting",
  waiting: "The server is busy; trying again",
};

const work = byId("work");
const menu = byId("tasks");
const stage = byId("task");
const status = byId("status");
const outcome = byId("outcome");

let running: AbortController | undefined;

async function start(): Promise<void> {
  if (!isSecureContext) {
    stage.replaceChildren(notice("This page works only over HTTPS."));
    return;
  }
  const settings = JSON.parse(byId("settings").textContent) as Settings;
  const argos = await connect(settings.server, { auditor: settings.auditor });
  const panels = await Promise.all(settings.datasets.map(({ name, title }) => panelFor(argos, name, title)));
  showMenu(panels);
}

/** A dataset that is unavailable leaves the others usable. One that fails its check does not. */
async function panelFor(argos: Argos, name: string, title?: string): Promise<Panel> {
  try {
    const description = await argos.describe(name);
    const task = taskMakers[description.kind](argos, description);
    return { title: title ?? task.title, content: formFor(task, argos) };
  } catch (error) {
    if (error instanceof VerificationError) {
      throw error;
    }
    return { title: title ?? name, content: problemCard(error) };
  }
}

function showMenu(panels: Panel[]): void {
  const buttons = panels.map(({ title }) => element("button", { type: "button" }, title));
  const choose = (chosen: number) => {
    running?.abort();
    buttons.forEach((button, i) => {
      button.setAttribute("aria-pressed", String(i === chosen));
    });
    stage.replaceChildren(panels[chosen].content);
    outcome.replaceChildren();
  };
  buttons.forEach((button, i) => {
    button.addEventListener("click", () => {
      choose(i);
    });
  });
  menu.replaceChildren(...(buttons.length > 1 ? buttons : []));
  choose(0);
}

function formFor(task: Task, argos: Argos): HTMLElement {
  const submit = element("button", { type: "submit" }, task.action);
  const cancel = element("button", { type: "button", hidden: "" }, "Cancel");
  const form = element("form", {}, ...task.fields, element("div", { class: "actions" }, submit, cancel));
  const setBusy = (busy: boolean) => {
    submit.setAttribute("aria-disabled", String(busy));
    cancel.hidden = !busy;
  };

  cancel.addEventListener("click", () => {
    running?.abort();
    submit.focus();
  });
  // An answer must not stand beside another question than its own.
  form.addEventListener("input", () => {
    running?.abort();
    outcome.replaceChildren();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (running) {
      return;
    }
    setBusy(true);
    void ask(task, argos).finally(() => {
      setBusy(false);
    });
  });
  return form;
}

async function ask(task: Task, argos: Argos): Promise<void> {
  running = new AbortController();
  const { signal } = running;
  outcome.replaceChildren();
  try {
    outcome.replaceChildren(...answerCards(await task.ask({ signal, onProgress: showProgress })));
    outcome.focus();
  } catch (error) {
    if (error instanceof VerificationError) {
      argos.close();
      showFailure(error);
    } else if (!signal.aborted) {
      outcome.replaceChildren(problemCard(error));
      outcome.focus();
    }
  } finally {
    running = undefined;
    status.textContent = "";
  }
}

function showProgress({ phase, done, total }: Progress): void {
  const share = total > 1 ? ` ${Math.floor((100 * done) / total)}%` : "";
  status.textContent = `${phases[phase]}…${share}`;
}

/** Takes the forms away too: after a failed check, a client stops. */
function showFailure(error: VerificationError): void {
  const card = failureCard(error);
  work.replaceChildren(card);
  document.title = "Verification failed";
  card.focus();
}

start().catch((error: unknown) => {
  if (error instanceof VerificationError) {
    showFailure(error);
  } else {
    stage.replaceWith(problemCard(error));
  }
});
