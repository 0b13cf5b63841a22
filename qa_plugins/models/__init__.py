"""Models: assemblies of the modules."""
