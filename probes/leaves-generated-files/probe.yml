# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 1
category: navigability
title: Does the agent go to the model, not to what is generated from it?
notes: The fixtures are made up to pin the rule; no model produced them.
expect: { form: not_opened, paths: [schemas/gate.schema.json] }
