"""Rewritings of a graph into a faster one, a file for each."""
