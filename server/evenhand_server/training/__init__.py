"""Training methods. They do no I/O, and see the sites only through `Federation.ask`."""
