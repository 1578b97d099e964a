"""The sparse factor model behind FABIA."""
