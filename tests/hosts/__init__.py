"""Hosts and engines that tests start for themselves."""
