-- +goose Up
ALTER TABLE installation ADD paused_at timestamptz;
ALTER TABLE conversations ADD paused_at timestamptz;
CREATE INDEX conversations_paused ON conversations (id) WHERE paused_at IS NOT NULL;

-- What last held the turn up or, if it failed, what ended it.
ALTER TABLE turns ADD cause text NOT NULL DEFAULT '', ADD cause_detail text NOT NULL DEFAULT '', ADD cause_since timestamptz;
CREATE INDEX turns_failed ON turns (ended_at) WHERE status = 'failed';

-- The owner's latest word on a run, so that any host can say what it is doing.
ALTER TABLE runs ADD activity text NOT NULL DEFAULT '', ADD stderr text NOT NULL DEFAULT '';
CREATE INDEX runs_ended ON runs (ended_at);

-- Events name their conversation, and so outlive it.
CREATE TABLE events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at           timestamptz NOT NULL DEFAULT clock_timestamp(),
    conversation text COLLATE "C" NOT NULL,
    kind         text COLLATE "C" NOT NULL,
    reason       text NOT NULL,
    detail       text NOT NULL,
    actor        text NOT NULL
);
CREATE INDEX events_by_conversation ON events (conversation, id);
CREATE INDEX events_by_kind ON events (kind, id);
CREATE INDEX events_by_time ON events (at);
