#!/usr/bin/env python
from charlesgpt_site.cli import main

if __name__ == "__main__":
    main()
