-- name: due
(SELECT id FROM tasks WHERE state IN ('pending', 'blocked', 'in_progress') AND deadline <= now()
    ORDER BY deadline LIMIT 500)
UNION
(SELECT id FROM tasks WHERE state = 'in_progress' AND heartbeat_at <= now() - $1::interval LIMIT 500)
