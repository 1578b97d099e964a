"""The parts of CCC-Biclustering: patterns of symbols on consecutive columns."""
