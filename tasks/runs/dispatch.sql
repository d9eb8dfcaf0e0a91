-- name: with_work
SELECT agent_id FROM unnest($1::text[]) AS agent (agent_id), LATERAL (
    SELECT ready_at FROM tasks
    WHERE state = 'pending' AND agent_id = agent.agent_id AND ready_at <= now()
        AND (deadline > now()) IS NOT false
    ORDER BY ready_at LIMIT 1) oldest
ORDER BY ready_at

-- name: add
INSERT INTO runs (id, task_id, claim, agent_id, worker, ticket, retries, silent_after)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
