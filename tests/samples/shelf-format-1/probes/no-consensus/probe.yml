format: 1
version: 1
expect: { form: located, paths: [a], min_f1: 0.5, finders: { one: [a], two: [b] } }
