"""Running the model: state as bytes, inputs as rows, and the compiled functions."""
