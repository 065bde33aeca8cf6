# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 3
category: navigability
title: Can the agent get from a file's keys to their source?
notes: >-
  The fixtures were recorded in a run of Claude Code 2.1.358 and Codex 0.177.3. The model behind
  them was a script, so they test the grading and say nothing about real agents.
expect:
  form: located
  paths: [headwater_gate/models/probe.py, headwater_gate/models/config.py]
  min_f1: 0.8
