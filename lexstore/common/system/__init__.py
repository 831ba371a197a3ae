"""The operating system and the runtime: memory, threads, signals, durability and compiled kernels."""
