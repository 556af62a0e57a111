"""The fleet as the monitor topic tells it: in a browser, as JSON, and in a terminal."""
