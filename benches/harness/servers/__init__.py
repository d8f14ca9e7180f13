"""How each server is started and called."""
