"""From a specification and data to a fit."""
