"""The `rerankner` command: thin functions over the library, a file for each subject."""
