-- name: standings
SELECT name, next_at, coalesce(last_at, delivered_at) AS last_at,
    coalesce(last_outcome, CASE WHEN delivered_at IS NOT NULL THEN 'fired' END) AS last_outcome
FROM unnest($1::text[]) AS wanted (name) LEFT JOIN schedules USING (name),
    LATERAL (SELECT max(received_at) AS delivered_at FROM deliveries WHERE schedule = name) last
ORDER BY name
