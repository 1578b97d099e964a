"""Code shared by the algorithms that partition the volumes into states."""
