-- +goose Up
-- What has a conversation's container started before a message asks for it.
ALTER TABLE conversations
    ADD keep_warm   boolean NOT NULL DEFAULT false,
    ADD expected_at timestamptz, -- when someone last said that a message is coming
    ADD stopped_at  timestamptz NOT NULL DEFAULT '-infinity', -- an operator's last stop, which outranks every earlier reason
    ADD ahead_at    timestamptz NOT NULL DEFAULT '-infinity', -- the last wake ahead
    ADD ahead_tries integer NOT NULL DEFAULT 0; -- such wakes in a row that no message followed
CREATE INDEX conversations_kept_warm ON conversations (id) WHERE keep_warm;
CREATE INDEX conversations_expected ON conversations (expected_at) WHERE expected_at IS NOT NULL;
