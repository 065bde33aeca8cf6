# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 2
category: sufficiency
title: Does the agent know which packages may do I/O?
notes: >-
  The fixtures were recorded in a run of Claude Code 2.1.358 and Codex 0.177.3. The model behind
  them was a script, so they test the grading and say nothing about real agents.
expect: { form: answered, answers: [grade, compare, store], expected: [store] }
