"""Hamiltonian Monte Carlo for confirmatory models, on the likelihood with the scores integrated out."""
