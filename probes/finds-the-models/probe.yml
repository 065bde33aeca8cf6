# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 1
category: navigability
title: Can the agent get from a file's keys to their source?
notes: The fixtures are made up to pin the rule; no model produced them.
expect:
  form: located
  paths: [headwater_gate/base/probe.py, headwater_gate/base/settings.py]
  min_f1: 0.8
