import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { DynamoDBPersistenceLayer } from "@aws-lambda-powertools/idempotency/dynamodb";
import { client } from "./receive.mjs";

/** `effect`, once for each value of its argument's field `key`. */
export function oncePer(key, effect) {
  const config = new IdempotencyConfig({ eventKeyJmesPath: key });
  const persistenceStore = new DynamoDBPersistenceLayer({ tableName: "idempotency", awsSdkV3Client: client });
  return makeIdempotent((data, _context) => effect(data), { config, persistenceStore });
}
