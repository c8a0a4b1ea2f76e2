import itertools

import numpy as np
from test_sounds import TONE, wav

OPTIONS = ["-max_len=512"]
CODINGS = [(1, 8), (1, 16), (1, 24), (1, 32), (3, 32), (3, 64)]


def seeds():
    for (coding, bits), rate, extensible in itertools.product(CODINGS, [8000, 16000, 44100], [False, True]):
        yield wav(np.reshape(TONE[:12], (-1, 2)), coding, bits, rate, extensible)
    for padding in (1, 0), (0, 1):
        yield wav(TONE[:12], 1, 24, padding=padding)
