"""Tests whose judge is the framework that wrote the model."""
