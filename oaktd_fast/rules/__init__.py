"""One file a learning rule: the parts that it is made of, and its step as a list of kernel calls."""
