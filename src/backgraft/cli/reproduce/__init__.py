"""`backgraft reproduce`: a subcommand for each paper, loaded only when it is used."""

from cyclopts import App

app = App(name="reproduce", help="Repeat the experiments of a paper.", help_format="plaintext")
app.command("backgraft.cli.reproduce.ilti:ilti", name="ilti", help="Memetic Semantic GP: Table 1, Figures 2 and 3.")
app.command("backgraft.cli.reproduce.psxo:psxo", name="psxo", help="PSXO: eight methods compared on your tables.")
