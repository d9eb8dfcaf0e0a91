-- name: own
SELECT call_id, length(held_args) AS size FROM proposals
WHERE state = 'open' AND expires_at > now() AND call_id > greatest($1, first_unarchived_id())
    AND agent_id = coalesce($3, agent_id)
    AND person_id = ANY ($4::uuid || ARRAY(SELECT id FROM people WHERE email = ANY ($5)))
ORDER BY call_id LIMIT $2

-- name: everyones
SELECT call_id, length(held_args) AS size FROM proposals
WHERE state = 'open' AND expires_at > now() AND call_id > greatest($1, first_unarchived_id())
    AND agent_id = coalesce($3, agent_id)
ORDER BY call_id LIMIT $2

-- name: held_args
SELECT held_args FROM proposals WHERE call_id = $1 AND expires_at > now()
    AND NOT EXISTS (SELECT FROM unhandled_restore) -- It may have been adopted since the backup.

-- name: decline
UPDATE proposals SET state = 'declined', held_args = NULL
WHERE call_id = $1 AND state = 'open' AND expires_at > now() RETURNING true
