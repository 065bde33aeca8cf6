"""`trim` and `culprit`: search for the sections of the instruction files that matter.

Both try *variants* of the files. A variant is a set of numbered edits, such as the removal of a
section. The search itself uses no files, clock or randomness, and starts in `search.py`.
"""
