"""Features and models of the published state methods. Each works on plain arrays, which may hold several scans."""
