# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 2
category: consistency
title: Is the guard's page found, however the task is put?
notes: The fixtures are made up to pin the rule; no model produced them.
expect: { form: opened, paths: [docs/reference/guard.md] }
