"""Graphs of ops with fixed shapes, compiled to programs."""
