"""The records that are stored: settings, probes, transcripts, plans and trials."""
