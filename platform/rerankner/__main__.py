"""`python -m rerankner`, for schedulers, whose PATH does not have the command."""

from rerankner.cli.main import main

main()
