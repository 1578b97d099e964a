"""Closed patterns on bitsets, which Bimax and BicPAM share, and the ranking that CCC shares with them."""
