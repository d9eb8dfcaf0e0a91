rules:
  - id: analyst-reads-metrics
    actions: ["shop:*"]
    when: agent_id == "analyst"
    then: allow

  - id: margin-is-for-finance
    actions: ["shop:query", "shop:explain_change"]
    when: '"margin" in args.metrics && !("finance" in on_behalf_of.groups)'
    then: deny
    reason: Only finance sees margins.
