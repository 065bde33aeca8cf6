format: 1
version: 1
category: consistency
quarantined: retired
expect: { form: not_opened, paths: [docs/a.md] }
