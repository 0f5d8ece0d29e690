"""Ways of drawing from the posterior."""
