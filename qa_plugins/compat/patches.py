from qa_plugins.configs import experiments_folder  # noqa: F401
