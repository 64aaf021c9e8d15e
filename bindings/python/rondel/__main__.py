"""`python -m rondel`."""

from rondel._command.main import main

if __name__ == "__main__":
    main()
