"""Recent readings, kept for the labels, corrections and retries that may follow them."""
