"""The machine model of AWS Trainium."""
