"""Each paper's experiments and claims, shared by the chapters and ``capslib reproduce``."""
