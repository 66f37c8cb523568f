-- +goose Up
CREATE SEQUENCE agent_versions;

-- An agent as its file gave it. Secrets are only named. "default" has a row only if a file adds to it.
CREATE TABLE agents (
    name       text COLLATE "C" PRIMARY KEY,
    version    bigint NOT NULL DEFAULT nextval('agent_versions'),
    spec       text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
);

ALTER TABLE conversations ADD agent text COLLATE "C" NOT NULL DEFAULT 'default';
CREATE INDEX conversations_by_agent ON conversations (agent) WHERE agent <> 'default';
