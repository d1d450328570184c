"""One module for each command of `sortir`, with a `main(arguments)` that gives the exit status."""
