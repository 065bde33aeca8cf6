"""From merged pull requests to validated probes."""
