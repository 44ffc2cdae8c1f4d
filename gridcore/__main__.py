"""The entry point of `python -m gridcore`."""

from gridcore.cli import main

if __name__ == "__main__":
    main()
