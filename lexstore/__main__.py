"""`python -m lexstore`."""

from lexstore.cli import main

main()
