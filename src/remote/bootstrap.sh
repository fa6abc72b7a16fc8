# Is typed into a shell, to read piped.sh from the pty and run it with a shell for its command. The arguments are a mark
# and the length of piped.sh. Its lines are joined with semicolons.

stty raw -echo -iexten
printf '%s:ready;' "$1"
code=$(head -c "$2")
# Other shells read a pipe ahead, so a command that shared it could take half a line, and leave them to run the rest.
set -- sh -c 'exec 9<&0 </dev/null; . /dev/fd/9'
! command -v bash >/dev/null || set -- bash
$(command -v setsid) sh -c "$code" sh "$@"
exit
