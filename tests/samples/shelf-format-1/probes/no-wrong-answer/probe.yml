format: 1
version: 1
expect: { form: answered, answers: ["yes"], expected: ["yes"] }
