"""What all models share: the learner's interface, and checks of parameters."""
