"""`python -m patterncc`, for Windows installations whose Scripts directory is not on the PATH."""

from patterncc.cli.main import main

if __name__ == "__main__":
    main()
