// The entry of a browser's worker.
import type { ToWorker } from "./bridge/messages.js";
import { serve } from "./bridge/serve.js";

const receive = serve((message) => {
  postMessage(message);
});
onmessage = (event: MessageEvent<ToWorker>) => {
  receive(event.data);
};
