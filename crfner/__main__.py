from crfner.commands import main

main(prog_name="crfner")
