"""Run folders and archives: what they hold, and opening them safely."""
