-- name: has_origin
SELECT EXISTS (SELECT FROM tasks WHERE origin <> '{}' AND origin @> $1)
