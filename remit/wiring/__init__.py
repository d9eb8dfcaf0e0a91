"""Builds the services of one process: a module for each layer, on the layers before it."""
