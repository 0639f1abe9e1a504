"""What the predictors read: the past of the load, the calendar and the weather."""
