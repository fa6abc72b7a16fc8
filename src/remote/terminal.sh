# Runs a command on this pty, and prints its status. The arguments are a random mark, and the command.
# Its lines are joined with semicolons.

mark=$1
shift
# Keys and `kill 0` are meant for the command.
trap : HUP INT QUIT TERM
printf '%s:ready;' "$mark"
read -r _ || exit
printf '%s:running;' "$mark"
# This shell's remark on a command that was killed is not the command's output.
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
printf '\036%s:%s;' "$mark" "$?"
# Once this has ended, the agent resends lost output for only two seconds.
read -r _
