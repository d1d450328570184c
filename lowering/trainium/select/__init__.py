"""Our selections, and the search for the cheapest."""
