"""The executor, the scheduler, one machine model for each target, and the reference semantics."""
