"""Prints a simulated test rig's log as its logger would save it: `python simulate.py DAY`."""

import sys
from datetime import datetime, timedelta

import numpy as np

SECONDS = 6000
HEALTHY = np.array([1.0, 0.05, 79.0, 32.0])
BLOCKAGE = np.array([0.15, 0.3, 0.0, -1.6])  # what a blocked valve adds
NOISE = np.array([0.25, 0.25, 0.4, 0.5])

day = int(sys.argv[1])
random = np.random.default_rng(day)
start = datetime(2026, 3, day, 8)

print("datetime;Current;Pressure;Temperature;Volume Flow;anomaly;changepoint")
noise, was_blocked = np.zeros(4), False
for second in range(SECONDS):
    blocked = second % 1000 >= 850
    noise = 0.6 * noise + 0.8 * random.normal(size=4)  # each reading remembers the last
    values = HEALTHY + blocked * BLOCKAGE + NOISE * noise
    cells = [start + timedelta(seconds=second), *values.round(4)]
    print(*cells, float(blocked), float(blocked != was_blocked), sep=";")
    was_blocked = blocked
