"""`python -m dctnet_ros.cli` is the `dctnet` command."""

from dctnet_ros.cli.main import main

main()
