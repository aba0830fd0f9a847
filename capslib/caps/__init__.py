"""Control with approximated policy search (Naba, 2010)."""
