"""User accounts, and the archived data of removed ones."""
