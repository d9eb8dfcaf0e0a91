# stand_in.py writes this database.
kind: metrics
owner: platform@example.com
entitled: [engineering]
engine: duckdb
database: TRAFFIC_DATABASE

models:
  requests:
    table: requests
    freshness: batch
    dimensions:
      service: {sql: service}
      pod: {sql: pod}
      version: {sql: version, description: Of the service.}
      served_at: {sql: served_at, type: timestamp}

metrics:
  requests:
    description: Requests that the shop answered.
    versions:
      1: {model: requests, count: "*", time: served_at}

  errors:
    description: Requests that it answered with a 5xx.
    versions:
      1: {model: requests, count: "*", where: status >= 500, time: served_at}

  error_rate:
    description: The share of requests that are errors.
    versions:
      1: {ratio: {of: errors@1, to: requests@1}}
