"""The kernels of Agent and ValueAgent: Online Attentive Kernel-based TD learning, and its baselines."""
