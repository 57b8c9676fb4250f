"""User-entered formulas: their grammar, evaluation, derivatives and stored form."""
