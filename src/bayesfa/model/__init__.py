"""The specification of a model, its priors, and what it says about rows."""
