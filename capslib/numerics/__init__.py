"""What lets an equation read like the paper and still run as compiled vector code.

Nothing here is about control, and no chapter depends on reading it.
"""
