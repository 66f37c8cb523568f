-- +goose Up
-- While it equals paused_at, the installation is a restored copy that was never resumed.
ALTER TABLE installation ADD restored_at timestamptz;

-- For the threads that were in use before a listener's downtime.
CREATE INDEX messages_in_threads ON messages (created_at) WHERE source = 'chat' AND destination LIKE '%/%';
