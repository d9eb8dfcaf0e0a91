-- name: hold_state
-- Counting as a sync makes one that is under way start over, and judge with this result.
UPDATE registry_state SET syncs = syncs + 1 WHERE epoch = $1 RETURNING true
