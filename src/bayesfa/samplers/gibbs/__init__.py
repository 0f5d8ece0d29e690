"""The Gibbs sampler: one function a conditional, one sweep, and the driver of the chains."""
