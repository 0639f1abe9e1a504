"""What to make of a reading: one runlength agent, its hypotheses, its events, and health."""
