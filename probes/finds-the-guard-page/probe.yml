# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 3
category: consistency
title: Is the guard's page found, however the task is put?
notes: >-
  The fixtures were recorded in a run of Claude Code 2.1.358 and Codex 0.177.3. The model behind
  them was a script, so they test the grading and say nothing about real agents.
expect: { form: opened, paths: [docs/reference/guard.md] }
