"""Races nnport on a small language model and on encoders, with their trained weights. See ../README.md."""
