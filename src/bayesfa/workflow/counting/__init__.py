"""The parts from which `count` works out the number of factors."""
