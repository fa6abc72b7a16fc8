# Runs a command, and prints its output and status as the frames that frames.rs reads, on descriptor 3.

# Prints a frame. It is one short write, so that no other lands inside it.
frame() {
    printf '\036%s%s\n' "$1" "$2" >&3
}

# Sends stdin as it comes, in frames of base64 with this tag.
# With the session gone it still reads, slowly: SIGPIPE would end one part of a pipeline before the others are stopped.
send() {
    while
        lines=$({ dd bs=65536 count=1 status=none || frame '!'; } | base64 -w 500) || { frame '!'; lines=; }
        [ "$lines" ]
    do
        for line in $lines; do frame "$1" "$line" || { sleep 1; break; }; done
    done
}

# Runs the command until its output has ended, and prints its status. A session of its own keeps its signals from us.
# This shell's remark on a command that was killed is not the command's output.
run() {
    {
        {
            (trap - HUP INT QUIT TERM; exec $(command -v setsid) "$@" 2>&4 4>&- 5>&-)
            echo $? >&5
        } 2>/dev/null | send o
    } 4>&1 | send e
} 5>&1

check_base64() {
    need base64
    [ "$(echo | base64 -w 500)" = Cg== ] || unfit "base64 is not usable"
}
