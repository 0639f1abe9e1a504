"""The stages of a forecast, and their mixture."""
