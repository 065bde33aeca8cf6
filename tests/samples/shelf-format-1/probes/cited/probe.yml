format: 1
version: 1
category: navigability
expect: { form: cited, identifiers: [ADR-7, max_retries] }
