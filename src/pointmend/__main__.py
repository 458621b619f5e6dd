"""`python -m pointmend`, which is also how torchrun starts the command."""

from pointmend.cli import main

main()
