"""The parts of field.py."""
