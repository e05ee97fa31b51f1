from backgraft.cli.app import main

main()
