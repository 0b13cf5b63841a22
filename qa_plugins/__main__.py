"""`python -m qa_plugins` is the `qa` command."""

from qa_plugins.commands.qa import main

main()
