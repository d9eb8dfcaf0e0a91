-- name: past
SELECT kind, name, content
FROM versions JOIN unnest($1::text[], $2::text[], $3::text[]) AS wanted (kind, name, version)
    USING (kind, name, version)
ORDER BY seq DESC

-- name: record
INSERT INTO versions (kind, name, version, digest, content, stage, is_waived, commit)
SELECT kind, name, version, digest, content, stage, is_waived, $2
FROM jsonb_populate_recordset(NULL::versions, $1)

-- name: changed
SELECT kind, name FROM jsonb_populate_recordset(NULL::versions, $1) new
WHERE (digest, stage, is_waived) IS DISTINCT FROM (
    SELECT (digest, stage, is_waived) FROM versions
    WHERE (kind, name) = (new.kind, new.name) ORDER BY seq DESC LIMIT 1
)

-- name: of
SELECT version, digest, content, stage, is_waived, commit, author, subject, since
FROM versions JOIN commits ON sha = commit
WHERE kind = $1 AND name = $2 ORDER BY seq DESC LIMIT $3
