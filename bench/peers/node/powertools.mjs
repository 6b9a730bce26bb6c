// A put under Powertools' idempotency.
import { oncePer } from "./once.mjs";
import { put, receiver } from "./receive.mjs";
import { run } from "./runtime.mjs";

run(receiver(oncePer("id", put)));
