"""`python -m wavelease` is the command line."""

from wavelease.cli import main

main()
