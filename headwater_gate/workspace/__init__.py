"""Start trees, the corpus laid over them, and what an agent changed."""
