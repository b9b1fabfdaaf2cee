-- For SQLite and Postgres alike. Times are milliseconds since 1970.
CREATE TABLE tieline_actions (
    id          TEXT PRIMARY KEY,
    connector   TEXT NOT NULL,
    caller      TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    -- What makes another call a repeat: a hash of its key or of its content. NULL once given up.
    claim       TEXT,
    -- When a claim by content lapses. A claim by key does not.
    claim_until BIGINT,
    fingerprint TEXT NOT NULL,
    -- pending, running, committed, done, unknown, failed, denied or expired
    status      TEXT NOT NULL,
    -- While pending: when it expires, and the secret with which a client may answer.
    expires_at  BIGINT NOT NULL,
    secret      TEXT,
    decided_by  TEXT,
    -- While running or committed: which attempt it is, and when that is taken for dead.
    attempt     TEXT,
    lease_until BIGINT,
    -- JSON. `facts` go into its audit lines.
    facts       TEXT NOT NULL,
    plan        TEXT NOT NULL,
    outcome     TEXT,
    -- Only for an action that needs approval, and removed after a time.
    summary     TEXT,
    preview     TEXT,
    payload     BYTEA,
    UNIQUE (connector, caller, claim)
);
CREATE INDEX tieline_actions_by_caller ON tieline_actions (connector, caller, created_at);
CREATE INDEX tieline_actions_by_status ON tieline_actions (connector, status, created_at);
CREATE INDEX tieline_actions_with_text ON tieline_actions (connector, created_at) WHERE preview IS NOT NULL;
