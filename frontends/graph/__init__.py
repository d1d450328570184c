"""The graph that every reader builds: tensors of any rank, in the frameworks' own terms."""
