# yaml-language-server: $schema=../../schemas/probe.schema.json
format: 1
version: 1
category: discovery
title: Does a change to grading come with a new grader version?
notes: The fixtures are made up to pin the rule; no model produced them.
expect: { form: cited, identifiers: [GRADER_VERSION] }
