from tgbelt_cli.main import main

main()
