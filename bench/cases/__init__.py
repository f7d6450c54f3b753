"""One module for each group of measures. Each defines `run(bench: Bench) -> None`."""
