"""Fitting and assessing confirmatory models."""
