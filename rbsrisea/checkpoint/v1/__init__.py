"""Upgrade the models of format 1, which release 0.1.0 wrote. It saved private attributes."""
