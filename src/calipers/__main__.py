from calipers.cli.main import main

main()
