"""How each language's dependencies are installed once and lent to every trial."""
