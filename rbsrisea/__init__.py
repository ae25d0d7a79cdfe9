"""Online classification of imbalanced streams whose concepts come back."""
