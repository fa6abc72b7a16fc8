# Becomes the shell that reads a piped script from this pty. Its name is the argument.
# With its output hidden, it is not interactive, and so neither edits, completes nor cuts lines. The first line that it
# reads restores the output from descriptor 3.

exec "$1" 3>&1 >/dev/null 2>&1
