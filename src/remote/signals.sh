# Signals a command with all of its processes. $leader is its first process, and $input its stdin while that is open.

# Sets $members to the live processes that are in the command's session, share its stdin, or descend from one that does.
# Fails if there is none.
find_members() {
    table='' known=" $members $leader " members='' own_session=''
    if ! read -r line </proc/self/stat; then
        kill -0 "$leader" && members=$leader
        return
    fi
    set -- ${line##*) }
    own_session=$4
    for file in /proc/[0-9]*/stat; do
        read -r line <"$file" || continue
        # The fields after the name are the state, the parent, the group and the session.
        set -- "${line%% *}" ${line##*) }
        [ "$2" != Z ] || continue
        table="$table $1:$3:$5"
        case $line in *' (sudo) '*) sudos="$sudos $1 " ;; esac
        if [ "$input" ] && [ "$5" != "$own_session" ] && [ "/proc/$1/fd/0" -ef "$input" ]; then known="$known$1 "; fi
    done
    while [ "$table" ]; do
        rest=''
        for entry in $table; do
            pid=${entry%%:*} parent=${entry#*:}
            case $known in
                *" $pid "* | *" ${parent%:*} "* | *" ${entry##*:} "*) members="$members $pid" known="$known$pid " ;;
                *) rest="$rest $entry" ;;
            esac
        done
        [ "$rest" != "$table" ] || break
        table=$rest
    done
    [ "$members" ]
}

# Whether the command's group has processes of another user, which /proc may hide.
has_foreign_group() {
    case $(LC_ALL=C; kill -0 "-$leader" 2>&1) in *permitted*) return 0 ;; esac
    return 1
}

# run_as self|root CODE ARGUMENT...
# sudo is asked only for a command that has used it, and never again once it has refused.
run_as() {
    who=$1 text="$2; exit 0"
    shift 2
    [ "$who" = root ] || { sh -c "$text" sh "$@"; return; }
    [ "$sudo_state" = used ] || return
    sudo -n sh -c "$text" sh "$@" </dev/null >/dev/null || { sudo_state=refused; return 1; }
}

kill_as_root() {
    run_as root 'kill "$@"' "$@"
}

# Keeps open each pipe that a process reads, on the descriptors that match $1. The input may be on its way through them,
# and a reader that outlives the signal must not see it end when the writer dies. Such a reader is killed in the end.
hold_pipes='trap "" HUP
    descriptors=$1
    shift
    for pid; do
        for pipe in /proc/$pid/fd/$descriptors; do
            [ -p "$pipe" ] && { read -r _ && read -r _ flags; } <"/proc/$pid/fdinfo/${pipe##*/}" || continue
            case $flags in *0) ;; *) continue ;; esac
            {
                (
                    seconds=15
                    while kill -0 "$pid" && [ $((seconds -= 1)) != 0 ]; do sleep 1; done
                    [ "$seconds" != 0 ] || kill -KILL "$pid"
                ) </dev/null >/dev/null 3>&- &
            } 7>>"$pipe"
        done
    done'

# Sends a signal to all of the command. All of it is paused first, or one part could see its input end as another dies.
# If some of it is out of reach, this fails: sudo is asked to pass the signal on, and the rest stays paused.
signal_command() {
    find_members
    sender=kill holder=self relays='' own=''
    for pid in $members; do
        case $sudos in
            *" $pid "*) relays="$relays $pid" sudo_state=${sudo_state:-used} ;;
            *) own="$own $pid" ;;
        esac
        kill -0 "$pid" || [ ! -e "/proc/$pid" ] || sender=kill_as_root holder=root
    done
    if [ "$sender" = kill_as_root ] && ! kill_as_root -STOP $members; then
        kill -STOP $own
        kill $relays
        return 1
    fi
    $sender -STOP $members
    find_members
    $sender -STOP $members
    [ ! "$guarded" ] || run_as $holder "$hold_pipes" "$guarded" $members
    $sender "-$1" $members
    $sender -CONT $members
    # sudo stops itself when it sees that its command has stopped, which may be only now.
    [ ! "$relays" ] || { sleep 1; $sender -CONT $relays; }
    return 0
}

# Ends a command whose session is over. While its stdin is open, this returns only when nothing is left to read it, and
# kills what outlasts ten seconds, since that may be waiting for an end of input that must never come.
end_command() {
    round=0 was_signalled=''
    while find_members || has_foreign_group; do
        if [ ! "$was_signalled" ]; then
            signal_command TERM && was_signalled=yes
        elif [ ! "$input" ]; then
            break
        elif [ "$round" -ge 10 ]; then
            signal_command KILL
        fi
        round=$((round + 1))
        sleep $((round > 20 ? 60 : 1))
    done
}

guarded='' members='' sudos='' sudo_state='' input=''
