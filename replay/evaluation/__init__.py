"""Measures a model by replaying labelled threads through the Detector, as the stream would."""
