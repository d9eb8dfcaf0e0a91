-- name: copy
-- Gives the run $2 the labels of the runs $3. Returns all of its labels, if it gained any.
INSERT INTO run_labels AS run (person_id, run_key, labels)
SELECT $1, $2, array_agg(DISTINCT label) FROM run_labels, unnest(labels) label
WHERE person_id = $1 AND run_key = ANY ($3) HAVING count(*) > 0
ON CONFLICT (person_id, run_key) DO UPDATE
SET labels = ARRAY(SELECT DISTINCT unnest(run.labels || excluded.labels))
WHERE NOT run.labels @> excluded.labels
RETURNING labels

-- name: add
INSERT INTO run_labels (person_id, run_key, labels) VALUES ($1, $2, $3)
