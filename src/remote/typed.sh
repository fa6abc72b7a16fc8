# Becomes the shell that reads a piped script from this pty. Its name is the argument.
# It is not interactive, so it neither edits nor completes lines. bash stays so only if its stderr is no terminal.

exec "$1" +i 2>/dev/null
