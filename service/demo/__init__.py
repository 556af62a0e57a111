"""Readings to try the service on, and a show of it learning them."""
