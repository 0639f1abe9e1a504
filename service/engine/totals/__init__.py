"""Series that are the sum of others."""
