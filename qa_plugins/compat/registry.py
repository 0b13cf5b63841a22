from qa_plugins.registry import is_ours, opening_archive  # noqa: F401
