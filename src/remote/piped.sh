# Runs its arguments as a command whose three streams are pipes, and carries those over the pty.
#
# The client sends lines: `go PID` to run the command, a size followed by that many bytes of input, 0 for the end of
# the input, `log TEXT`, `interrupt`, and last either `exit` or `stop`. An empty line means nothing.
# SIGHUP tells each part here that the session is over.
#
# A stop guards all of the command's pipes if it cuts the input short. Otherwise it guards only those that are a stdin,
# so that a shell which is waiting in $(…) can run its traps.

# Acts on what can't wait behind input, and passes the rest on.
dispatch() {
    while read -r word argument; do
        case $word in
            go) leader=$argument; echo "$leader" ;;
            log) frame l " $argument" ;;
            interrupt) signal_command INT 2>/dev/null; frame i ;;
            '') ;;
            exit) echo exit; return ;;
            0) echo 0; if [ "$guarded" = '*' ]; then guarded=0; else guarded=''; fi ;;
            [1-9]*) guarded='*'; echo "$word"; take "$word" || break ;;
            *) break ;;
        esac
    done
    kill -HUP 0
}

# Holds all the input that the client may send ahead, so that `dispatch` never waits for the command.
buffer() {
    dd bs=65536 status=none | dd bs=65536 status=none | dd bs=65536 status=none | dd bs=65536 status=none
}

# Writes the command's stdin, and reports each block that it has taken. That pipe is closed only when the client says
# so, or when the command is gone.
feed() {
    trap : HUP
    read -r leader || return
    input=/proc/self/fd/1
    echo
    while read -r size; do
        case $size in
            exit) frame d; return ;;
            0) input='' guarded=''; exec >/dev/null ;;
            *) guarded='*'; take "$size" || break; frame t "$size" ;;
        esac
    done
    trap '' HUP PIPE
    frame '!'
    exec 2>/dev/null 3>&-
    end_command
}

# The command's process reports its id, and becomes the command only after the line that `feed` writes on `go`.
gate='printf "\036p%s\n" $$ >&3; read -r _ && exec "$@" 3>&-'

carry() {
    dispatch | buffer | feed | { trap '' HUP; frame x "$(run sh -c "$gate" sh "$@")"; cat >/dev/null; }
}

# On a target with no setsid, the command's `kill 0` reaches us too, and must not close its input.
trap '' INT QUIT TERM
guarded=0
check_base64
serve carry "$@"
