description: From an alert to a reviewed fix.
timeout: 2d
steps:
  # The step that reads the payload can call nothing.
  - name: alert
    goal: Name the service that the alert in the inputs is about.
    outputs_expected: [service]
    authority: {agent: observer, scopes: []}
    budget: {minutes: 2}
    escalate_to: &on-call {person: on-call-1@example.com}

  - name: triage
    goal: Say how bad it is.
    acceptance: [The severity rests on a measurement]
    depends_on: [alert]
    outputs_expected: [severity]
    authority: {agent: observer, scopes: ["shop:get_metrics"]}
    budget: {minutes: 5, tool_calls: 20}
    escalate_to: *on-call

  - name: locate
    goal: Find the cause.
    depends_on: [alert, triage]
    outputs_expected: [cause]
    authority: {agent: observer, scopes: ["shop:search_logs"]}
    budget: {minutes: 15, tool_calls: 50}
    escalate_to: *on-call

  - name: fix
    goal: Commit a fix for the cause, and test it.
    acceptance: [No test fails]
    depends_on: [locate]
    outputs_expected: [build]
    authority: {agent: builder, scopes: ["shop:commit", "shop:run_tests"]}
    budget: {minutes: 30, tool_calls: 30}
    escalate_to: *on-call

  - name: review
    goal: Judge the cause and its fix, and say whether to release it.
    depends_on: [triage, locate, fix]
    outputs_expected: [verdict]
    authority: *on-call
