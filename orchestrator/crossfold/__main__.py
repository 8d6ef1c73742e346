from crossfold.cli import main

main()
