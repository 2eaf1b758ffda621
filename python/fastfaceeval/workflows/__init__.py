"""What joins several runs, or prepares one."""
