"""Run the crfner command from a checkout: `python cli.py --help`."""

from crfner.commands import main

if __name__ == "__main__":
    main()
