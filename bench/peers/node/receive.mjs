import { createHmac, timingSafeEqual } from "node:crypto";
import { DynamoDBClient, PutItemCommand } from "@aws-sdk/client-dynamodb";

export const client = new DynamoDBClient();

/** A Lambda handler that verifies a GitHub request, and answers once `store` has it. */
export const receiver = (store) => async ({ headers, body }, context) => {
  const mac = createHmac("sha256", process.env.SECRET).update(body).digest("hex");
  const [wanted, given] = [`sha256=${mac}`, headers["x-hub-signature-256"] ?? ""].map((text) => Buffer.from(text));
  if (wanted.length !== given.length || !timingSafeEqual(wanted, given)) return { statusCode: 401 };
  await store({ id: headers["x-github-delivery"], type: headers["x-github-event"], body }, context);
  return { statusCode: 202 };
};

export async function put({ id, type, body }, options) {
  const Item = { id: { S: id }, type: { S: type }, body: { S: body } };
  await client.send(new PutItemCommand({ TableName: process.env.TABLE, Item, ...options }));
}
