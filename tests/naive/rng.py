"""SplitMix64."""

WORD = 2**64


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
    return z ^ z >> 31


class Stream:
    def __init__(self, state):
        self.state = state % WORD

    def uniform(self):
        """In (0, 1), with 23 random bits."""
        self.state = (self.state + 0x9E3779B97F4A7C15) % WORD
        return ((mix(self.state) >> 41) + 0.5) / 2**23
