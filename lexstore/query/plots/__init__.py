"""Plots of neighbourhoods, axes and scores."""
