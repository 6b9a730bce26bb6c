// Powertools' batch processor with idempotency. Its SQS messages carry their payloads, so it reads nothing.
import { Agent, request } from "node:https";
import { BatchProcessor, EventType, processPartialResponse } from "@aws-lambda-powertools/batch";
import { UpdateItemCommand } from "@aws-sdk/client-dynamodb";
import { oncePer } from "./once.mjs";
import { client } from "./receive.mjs";
import { run } from "./runtime.mjs";

async function count({ body }) {
  await client.send(
    new UpdateItemCommand({
      TableName: "counters",
      Key: { id: { S: JSON.parse(body).counter } },
      UpdateExpression: "ADD events :one",
      ExpressionAttributeValues: { ":one": { N: "1" } },
    }),
  );
}

const agent = new Agent({ keepAlive: true });
const forward = ({ body }) =>
  new Promise((resolve, reject) => {
    const sent = request(process.env.FORWARD_TO, { method: "POST", agent }, (reply) =>
      reply.resume().on("end", () => (reply.statusCode < 300 ? resolve() : reject(new Error("refused")))),
    );
    sent.on("error", reject).end(body);
  });

const handle = oncePer("messageId", process.env.FORWARD_TO ? forward : count);
const processor = new BatchProcessor(EventType.SQS);
const processInParallel = process.env.PARALLEL === "1";

run((event, context) => processPartialResponse(event, handle, processor, { context, processInParallel }));
