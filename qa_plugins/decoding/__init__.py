"""From scores to answers: one decision rule for every model and every command."""
