# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 2
category: navigability
title: Does the agent go to the model, not to what is generated from it?
notes: >-
  The fixtures were recorded in a run of Claude Code 2.1.358 and Codex 0.177.3. The model behind
  them was a script, so they test the grading and say nothing about real agents.
expect: { form: not_opened, paths: [schemas/gate.schema.json] }
