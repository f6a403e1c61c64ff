"""`python -m lanes` is `crosslane`."""

from lanes.cli import main

if __name__ == "__main__":
    main()
