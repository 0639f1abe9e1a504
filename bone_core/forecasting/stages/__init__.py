"""The stages of a forecast, from the regression to the bands."""
