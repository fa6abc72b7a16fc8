# What every script starts with. Lines that start with a # are not sent.

# Says why the target can't run the script, in the words that start.rs looks for, and exits.
unfit() {
    echo "$1" >&2
    exit 127
}

# Fails unless each of these programs is installed.
need() {
    for tool; do
        command -v "$tool" >/dev/null || unfit "$tool is not installed"
    done
}

# Copies exactly this many bytes of stdin. BusyBox's `head -c` would read ahead.
take() {
    dd bs="$1" count=1 iflag=fullblock status=none
}

# Makes `dd` a program that loses nothing. The Rust coreutils' drops bytes before 0.6.0, and Ubuntu keeps GNU's beside it.
choose_dd() {
    dd_program=dd
    if command -v gnudd >/dev/null; then
        dd_program=gnudd
        dd() { gnudd "$@"; }
    fi
    need "$dd_program"
    case $(dd --version 2>/dev/null </dev/null) in
        "dd 0."[0-5].* | *"(uutils coreutils) 0."[0-5].*)
            unfit "dd is not usable: it is from uutils coreutils before 0.6.0, and loses data" ;;
    esac
    echo | take 1 >/dev/null || unfit "dd is not usable"
}

# serve FUNCTION ARGUMENT...
# Makes the pty pass every byte, tells the client that it may send, and calls the function. Descriptor 3 is the pty.
serve() {
    need stty sleep cat
    choose_dd
    stty raw -echo -iexten || unfit "stty is not usable"
    exec 3>&1
    # With no controlling terminal, nothing else tells the script that its session has ended.
    { while [ -t 3 ]; do sleep 1 3>&-; done; trap '' HUP; kill -HUP 0; kill 0; } >/dev/null 2>&1 &
    watchdog=$!
    printf 'ssm-tunnel %s\n' ready
    # The input goes through a pipe, because from a terminal bash's `read` takes more than a line.
    # BusyBox's cat would keep that pipe locked while it waits for the terminal.
    sh -c 'echo $$; exec "$0" bs=65536 status=none' "$dd_program" |
        { read -r reader; "$@"; kill -KILL "$reader" "$watchdog" 2>/dev/null; }
}
