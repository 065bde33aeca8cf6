from headwater_gate.cli.main import main

main()
