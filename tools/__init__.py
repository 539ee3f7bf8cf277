"""What the build runs: the header parser, the generators that it feeds, and the C build."""
