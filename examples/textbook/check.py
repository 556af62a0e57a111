"""Runs the textbook's two examples from their configurations, and checks every step."""

import json
import math
import subprocess
from pathlib import Path


def posteriors(config, readings):
    lines = (json.dumps({"features": {"x": x}, "label": "ω"}) + "\n" for x in readings)
    command = ["bayestream", "run", Path(__file__).with_name(config), "--input", "-"]
    output = subprocess.check_output(command, input="".join(lines).encode())
    messages = map(json.loads, output.splitlines())
    return [message["parameters"]["x"] for message in messages if message["type"] == "posterior"]


def gaussian(data):
    """The mean and variance of μ, with σ² = 1, μ₀ = 0 and σ₀² = 4."""
    # μₙ = nσ₀² x̄/(nσ₀² + σ²),  σₙ² = σ₀²σ²/(nσ₀² + σ²)
    return 4 * sum(data) / (4 * len(data) + 1), 4 / (4 * len(data) + 1)


def uniform(data):
    """The mean and variance of θ, where p(θ|Dⁿ) ∝ θ⁻ⁿ from the largest reading up to 10."""

    def moment(order):
        power = order - len(data) + 1
        return (10**power - max(data) ** power) / power if power else math.log(10 / max(data))

    mean = moment(1) / moment(0)
    return mean, moment(2) / moment(0) - mean**2


for formula, data in [(gaussian, [2.1, 1.9, 2.4, 1.6]), (uniform, [4, 7, 2, 8])]:
    print(f"{formula.__name__}\n    x       mean    formula         sd    formula")
    published = posteriors(f"{formula.__name__}.toml", data)
    for n, (x, theta) in enumerate(zip(data, published, strict=True), 1):
        mean, variance = formula(data[:n])
        figures = theta["mean"], mean, theta["sd"], math.sqrt(variance)
        print(f"{x:5}", *(f"{figure:10.7f}" for figure in figures))
        assert math.isclose(*figures[:2], rel_tol=1e-7)
        assert math.isclose(*figures[2:], rel_tol=1e-7)
