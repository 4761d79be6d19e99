"""Making the guesser. `python -m konrul.guess.training` runs every stage."""
