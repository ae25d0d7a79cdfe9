"""One path from a row to its label, for every model: answer it, let it wait, and learn it.

The loop owns the clock, the waiting rows, the delays and the alerts. A model gives it `Steps`.
"""
