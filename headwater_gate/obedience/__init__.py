"""Whether an agent obeyed each rule, judged from a transcript. Pure."""
