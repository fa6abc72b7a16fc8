# Runs the shell that reads a piped script from this pty. Its name is the argument.
# Its lines are joined with semicolons, so that it can be typed into a shell.
#
# Its output is a pipe. So it is not interactive, and neither edits, completes nor cuts lines. Nor does a pager or sudo
# take the rest of the script for keys.

exec 3>&1
trap : INT
status=$({ { "$1" 2>&1 3>&- 4>&-; echo $? >&4; } | { trap '' INT; cat >&3 || echo lost >&4; }; } 4>&1)
case $status in '' | *[!0-9]*) exit 255 ;; esac
exit "$status"
