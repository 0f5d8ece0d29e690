"""Targeted factor regression (Palmer and Dunson 2025): the outcome's noise variance is chosen for prediction."""
