# yaml-language-server: $schema=../.remit/schemas/agent.json
description: A first agent, driven by hand.
owner: operator@localhost
team: /platform
version: 0.1.0
stage: live
# The most this agent can ever do. Rules in policies/ decide each call within that.
actions: ["*"]
# With neither a waiver nor a passed golden set, its writes would only be recorded.
eval_waiver: A first agent, driven by hand.
