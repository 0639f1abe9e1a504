"""Making the weights of the forecaster's network. It is not installed with the package."""
