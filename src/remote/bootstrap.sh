# Is typed into a shell, to read a longer script from the pty and run it. The arguments are a mark, the script's length
# and its argument. Its lines are joined with semicolons.

stty raw -echo -iexten
printf '%s:ready;' "$1"
code=$(head -c "$2")
$(command -v setsid) sh -c "$code" sh "$3"
exit
