kind: model
owner: platform@example.com
url: ${ONSITE_URL}
internal: true
limit_parameter: max_tokens
entitled: "*"

models:
  local:
    description: Runs on our own machines. Use it once you have read private data.
    model: local-8b
    price: {input: 0, output: 0}
