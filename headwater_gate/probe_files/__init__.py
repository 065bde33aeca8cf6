"""The probes/ folder: reading it, and editing it without disturbing its layout."""
