# The target's side of a copy, to which upload.sh or download.sh adds the functions for its direction.
# The first argument is the mark that starts each request. The others are the paths, which are there for the audit log.
# A request is a line that calls those functions.

export LC_ALL=C
usual_umask=$(umask)
umask 077
mark=$1
# A line break, for names that have one.
nl=$(printf '\n.') && nl=${nl%.}

# Under Run As, the agent makes up HOME from the user's name.
home=${HOME:-$PWD}
user=${home#/home/}
case $user in '' | *[!A-Za-z0-9._@-]*) ;; *)
    if [ "$user" = "$(id -un 2>/dev/null)" ]; then eval "real=~$user"; fi
    case $real in /*) home=$real ;; esac
esac

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# Sets `path` to the absolute form of a path that the user wrote.
rooted() {
    case $1 in /*) path=$1 ;; *) path=${home%/}/$1 ;; esac
}

# Keeps the first word of each line.
first_words() {
    sed 's/^[ \\]*//; s/ .*//'
}

# digests FILE...
# Prints a line for each file. BusyBox would print a line break in a name as it is, so such a file must come alone.
digests() {
    if [ $# = 1 ]; then
        lines=$(sha256sum <"$1")
    else
        case $* in *"$nl"*) return 1 ;; esac
        lines=$(sha256sum "$@")
    fi || return
    printf '%s\n' "$lines" | first_words
}

# Tells the client that the request has failed. Anything else on stderr is only a warning.
failed() {
    echo "$mark" >&2
}

# The agent cuts EF BF BD to EF, so a dot goes after each EF BF. Without the dot, they start the end mark.
pair=$(printf '\357\277')
escape() {
    sed "s/$pair/&./g"
    echo "${pair}end"
}

# Says whether there is gzip, and then answers requests. Only a line with the mark is run, so a file's content never is.
# The pipe at the end has a buffer, which keeps the pty busy between two requests.
answer() {
    command -v gzip || echo
    while read -r first request && [ "$first" = "$mark" ]; do
        [ "$request" ] || continue
        { errors=$({ { (eval "$request") || failed; echo; } | escape >&4; } 2>&1); } 4>&1
        # Most requests say nothing, which takes no process to escape.
        if [ "$errors" ]; then printf '%s\n' "$errors" | escape; else printf '\n%send\n' "$pair"; fi
    done | cat
}

need sed sha256sum stat
