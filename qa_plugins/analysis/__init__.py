"""The analysis report: what models do on a file, as figures and tables."""
