rules:
  - id: work-within-tasks
    when: task.id != ""
    then: allow

  - id: alerts-deploy-nothing
    actions: ["shop:deploy"]
    when: '"untrusted" in run.labels'
    then: deny
    reason: Work that has read a webhook's payload is not deployed by an agent.

  - id: only-the-shops-namespace
    actions: ["kubernetes:*"]
    when: args.namespace != "shop"
    then: deny
    reason: Agents may look only at the namespace shop.
