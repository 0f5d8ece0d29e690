from example_fits import example  # noqa: F401
