-- name: lock_own
-- So that whatever is being written to them comes first, or finds them ended.
SELECT id FROM tasks WHERE $1 IN (person_id::text, initiator ->> 'id', initiator ->> 'origin_id')
ORDER BY id FOR NO KEY UPDATE
