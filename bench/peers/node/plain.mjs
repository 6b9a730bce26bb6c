// One conditional put.
import { put, receiver } from "./receive.mjs";
import { run } from "./runtime.mjs";

const store = (event) =>
  put(event, { ConditionExpression: "attribute_not_exists(id)" }).catch((error) => {
    if (error.name !== "ConditionalCheckFailedException") throw error;
  });

run(receiver(store));
