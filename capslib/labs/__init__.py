"""The labs' checks, a module for each lab. A check that fails says in words what is wrong."""
