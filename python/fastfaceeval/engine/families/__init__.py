"""The metrics that several protocols share, each with its arithmetic, tables and plots."""
