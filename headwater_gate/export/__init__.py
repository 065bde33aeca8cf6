"""`patched` probes for other harnesses."""
