"""The `rerankner` command: one thin file a subcommand."""
