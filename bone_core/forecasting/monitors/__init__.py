"""What watches a series: for changes, for faults, and for the quality of its forecasts."""
