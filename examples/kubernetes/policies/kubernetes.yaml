rules:
  - id: investigator-looks-at-kubernetes
    actions: ["kubernetes:*"]
    when: agent_id == "investigator"
    then: allow

  # A denial, so that no broader allowance elsewhere in the repo can open another namespace.
  - id: only-named-namespaces
    actions: ["kubernetes:*"]
    when: '!(args.namespace in ["shop"])'
    then: deny
    reason: Agents may look only at the namespace shop.
