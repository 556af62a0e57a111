"""The shapes of messages, configuration and stored state."""
