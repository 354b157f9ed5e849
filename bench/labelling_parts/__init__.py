"""The parts of labelling.py."""
