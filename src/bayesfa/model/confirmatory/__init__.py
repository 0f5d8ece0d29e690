"""Confirmatory models: from text in lavaan's syntax to a parameter table, its moments and its priors."""
