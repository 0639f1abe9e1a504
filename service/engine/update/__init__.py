"""The way of a reading: parse, place, read, step, commit."""
