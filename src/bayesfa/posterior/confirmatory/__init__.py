"""What the draws of a confirmatory model say: its parameters, its fit, and what it leaves out."""
