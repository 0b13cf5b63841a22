"""Questions, answers, file layouts and scoring, in plain Python."""
