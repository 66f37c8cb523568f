-- +goose Up
-- The background tasks that a run has yet to report on, so that its end can say what was cut off.
ALTER TABLE runs ADD owed_tasks jsonb NOT NULL DEFAULT '[]';
-- The host that failed the open turn, and lets the others claim first when the back-off ends.
ALTER TABLE conversations ADD shunned_host text NOT NULL DEFAULT '';
