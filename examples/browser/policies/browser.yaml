rules:
  - id: researcher-browses
    actions: ["browser:*"]
    when: agent_id == "researcher"
    then: allow

  # The closing slash keeps out example.com.other.example and example.com@other.example.
  - id: only-this-site
    actions: ["browser:browser_navigate"]
    when: '!args.url.startsWith("https://example.com/")'
    then: deny
    reason: The browser may open only addresses that start with https://example.com/.
