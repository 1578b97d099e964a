"""The web server: requests, accounts, uploads and background work."""
