# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 2
category: navigability
title: Can the agent get from a file's keys to their source?
notes: The fixtures are made up to pin the rule; no model produced them.
expect:
  form: located
  paths: [headwater_gate/models/probe.py, headwater_gate/models/config.py]
  min_f1: 0.8
