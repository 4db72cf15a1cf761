"""The fourth stage: who gives the output, and what is wrong. It judges by what the plant did."""
