"""Single episodes, tick by tick, as data and as video."""
