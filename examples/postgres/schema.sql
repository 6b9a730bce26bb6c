-- One row for each delivery that has been applied. Keeping them for ever is what makes
-- `idempotent = true` true. If you prune them, declare that time instead.
CREATE TABLE IF NOT EXISTS webhook_claims (
    id text PRIMARY KEY,
    claimed timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE IF NOT EXISTS accounts (
    id text PRIMARY KEY,
    credits bigint NOT NULL
);
