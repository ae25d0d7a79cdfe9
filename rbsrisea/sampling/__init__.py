"""Samplers for imbalanced-learn."""
