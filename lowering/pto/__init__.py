"""From the `sort` dialect to PTO's tile ops, and from those to its pointer ops."""
