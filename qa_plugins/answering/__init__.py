"""Using a reader, with NumPy alone: text, windows, spans, calibration and results."""
