// What hookhold sends to a handler, and what it takes in reply.

export interface HandlerRequest {
  key: string;
  source: string;
  tenant: string | null;
  id: string;
  type: string;
  account: string | null;
  unsigned: ("id" | "type" | "account")[];
  attempt: number;
  headers: Record<string, string>;
  query?: string;
  body?: string;
  /** In place of `body` where that is not UTF-8, or is very large. */
  body_base64?: string;
  /** The fields of a form or of a GET callback. */
  payload?: unknown;
}

/** All of it is committed in one transaction with the event's claim, or none. */
export interface Plan {
  /** DynamoDB's own `TransactItems`. */
  writes?: ({ Put: object } | { Update: object } | { Delete: object } | { ConditionCheck: object })[];
  send?: { to: string; body: unknown }[];
  once_per?: { scope: string; key: string };
  if_newer?: { object: string; version: number; on_tie: "apply" | "skip" | "review" };
  retry?: string;
  review?: string;
}

export function bodyOf(request: HandlerRequest): string {
  return request.body ?? Buffer.from(request.body_base64 ?? "", "base64").toString();
}
