# A second memory, for what customers wrote. It stands for any source of untrusted text.
kind: memory
owner: platform@example.com
entitled: [support]
lifetime: 7d
actions:
  remember: {effect: write}
  recall: {effect: read, labels: [untrusted]}
