"""`python -m b3seg`."""

from b3seg.cli import run

if __name__ == "__main__":
    run()
