description: From a request to a change in production.
timeout: 14d
steps:
  - name: requirement
    goal: Say what the request in the inputs must achieve, one need a line.
    outputs_expected: [needs]
    authority: {person: self}

  - name: design
    goal: Split the needs into changes that can be built side by side.
    depends_on: [requirement]
    outputs_expected: [changes]
    authority: {agent: builder, scopes: []}
    budget: {minutes: 15}
    reviewer: {person: self}

  - name: build
    goal: Commit the change that the input `item` describes.
    depends_on: [design]
    for_each: design.changes
    outputs_expected: [commit]
    authority: {agent: builder, scopes: ["shop:commit"]}
    budget: {minutes: 30, tool_calls: 20}
    escalate_to: {person: self}

  - name: test
    goal: Test all the commits together.
    acceptance: [No test fails]
    depends_on: [build]
    outputs_expected: [build]
    authority: {agent: builder, scopes: ["shop:run_tests"]}
    budget: {minutes: 30, tool_calls: 5}
    escalate_to: {person: self}

  - name: release
    goal: Deploy the tested build.
    depends_on: [test]
    outputs_expected: [deployment]
    authority: {agent: releaser}
    budget: {minutes: 90, tool_calls: 3}

  - name: observe
    goal: Report the shop's error rate after the deployment.
    depends_on: [release]
    outputs_expected: [report]
    authority: {agent: observer, scopes: ["shop:get_metrics"]}
    budget: {minutes: 15, tool_calls: 20}
