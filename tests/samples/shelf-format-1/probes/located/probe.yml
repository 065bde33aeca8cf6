format: 1
version: 1
expect:
  form: located
  paths: [a, b, c]
  min_f1: 0.8
  finders: { one: [a, b, c], two: [a, b] }
