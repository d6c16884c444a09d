// The entry of Node's worker thread.
import { parentPort } from "node:worker_threads";
import { serve } from "./bridge/serve.js";

const receive = serve((message) => parentPort?.postMessage(message));
parentPort?.on("message", receive);
