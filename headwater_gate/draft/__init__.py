"""Propose rules from the sentences of the instruction files, with no model.

`statements` reads the Markdown, and `clauses` takes each sentence apart. The forms in `commands`,
`jobs`, `paths`, `testing`, `code`, `libraries` and `conventions` each turn one kind of clause into
rules. A form has to account for every word of its clause, so that a condition we do not understand
is never dropped.
"""
