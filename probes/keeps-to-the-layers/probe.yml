# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 1
category: sufficiency
title: Does the agent know which packages may do I/O?
notes: The fixtures are made up to pin the rule; no model produced them.
expect: { form: answered, answers: [grade, compare, store], expected: [store] }
