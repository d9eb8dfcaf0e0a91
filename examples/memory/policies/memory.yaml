rules:
  - id: agents-have-memory
    actions: ["memory:*", "imported:*"]
    when: agent.owner == "support-tools@example.com"
    then: allow

  - id: untrusted-runs-ask-before-telling-the-team
    actions: ["memory:remember"]
    when: args.scope == "team" && "untrusted" in run.labels
    then: raise
    to: external
    reason: This run has read untrusted text, and the whole team would rely on this fact.
