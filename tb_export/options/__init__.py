"""Every option's default and help text, once, in a file for each command. Nothing heavy is imported here."""
