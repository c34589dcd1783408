"""`python -m analysis.summarize`, which is also `hgss-summarize`."""

from hgss_tune.cli.summarize import main

if __name__ == "__main__":
    main()
