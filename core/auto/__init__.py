"""The parts of the `auto` family that no textbook family needs."""
