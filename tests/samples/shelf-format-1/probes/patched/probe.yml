format: 1
version: 1
title: A title
notes: A note
source: A pull request
base: "1234567"
reference: abcdef0
hidden: [t.py, !!binary "Y2Fm6S5weQ=="]
tests: { timeout: 5 }
mined:
  pr: 7
  prompt_from: issue
  prompt_digest: ab
  stranger: true
  environment: cd
  flags: { leak: reword it }
expect: { form: patched, fail_to_pass: ["t.py::new"], pass_to_pass: ["t.py::old"] }
