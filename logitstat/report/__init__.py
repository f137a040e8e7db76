"""Tables, sentences and plots. No statistics are computed here."""
