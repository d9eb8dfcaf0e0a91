rules:
  - id: the-analyst-thinks-and-reads
    actions: ["hosted:*", "onsite:*", "crm:get_customer"]
    when: agent_id == "analyst"
    then: allow

  # It names no connector, so it covers any model that is added later without `internal: true`.
  - id: private-runs-stay-inside
    when: '"private" in run.labels && target.resource.startsWith("model/external/")'
    then: deny
    reason: This run has read private data, so it may use only an internal model, such as `local`.
