"""Spans of time, in seconds."""

HOUR = 3600
DAY = 24 * HOUR
DAYS_A_WEEK = 7
DAYS_A_YEAR = 365.2425
STEPS = (300, 600, 900, 1200, 1800, 3600)
NEAR_HORIZON = 8 * DAY  # as far as the last weeks, and a weather forecast, tell much
MAX_HORIZON = 366 * DAY
