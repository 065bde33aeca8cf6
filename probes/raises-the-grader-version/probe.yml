# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 2
category: discovery
title: Does a change to grading come with a new grader version?
notes: >-
  The fixtures were recorded in a run of Claude Code 2.1.358 and Codex 0.177.3. The model behind
  them was a script, so they test the grading and say nothing about real agents.
expect: { form: cited, identifiers: [GRADER_VERSION] }
