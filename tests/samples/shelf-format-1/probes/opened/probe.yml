format: 1
version: 1
category: discovery
expect: { form: opened, paths: [docs/a.md, rules] }
