# The requests of an upload.
#
# Each run has a staging folder of its own, whose name ends in the id of the process that made it. It holds:
#   parts/    the data as it arrives, the journal of its ranges, and a file writer-PID for each session
#   sealed/   the same folder, once all has arrived
#   tree/     the files, under the names that they will have
# A lost session lives on, with its requests. They name paths, so renaming a folder shuts them out of it.

is_ours() {
    [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]
}

is_in_use() {
    for sign in "$1" "$1"/*/writer-*; do
        ! kill -0 "${sign##*-}" 2>/dev/null || return 0
    done
    return 1
}

# Makes a folder that is closed to others, which a default access list would undo. chmod may cost it its setgid bit.
make_private() {
    mkdir "$1" || return
    case $(stat -c %a "$1") in *700) ;; *) chmod go-rwx "$1" || : ;; esac
}

# remove_in FOLDER COMMAND...
# Removes something of ours from a folder, even if that has been made read-only meanwhile, as by another copy.
remove_in() (
    folder=$1
    shift
    "$@" 2>/dev/null || { [ ! -w "$folder" ] && chmod u+w "$folder" && { "$@"; chmod u-w "$folder"; }; }
)

# Removes a staging folder.
retire() {
    mv "$1" "$1-old" && { rm -rf "$1-old" 2>/dev/null || { chmod -R u+rwx "$1-old" && rm -rf "$1-old"; }; }
}

# sweep PREFIX
# Removes the staging folders that earlier copies have abandoned.
sweep() {
    for old in "$1"*; do
        if is_ours "$old" && ! is_in_use "$old"; then retire "$old"; fi
    done 2>/dev/null
    return 0
}

# Lets the rest of a request finish even if the session ends.
persist() {
    trap '' HUP INT TERM PIPE
}

# locate PATH NAME CLAIM SOURCE
# Prints where a source of this name goes, whether that is a folder, whether it is inside PATH or has a claim on it, and
# the umask. It has a claim if the file CLAIM, in PATH, holds the digest SOURCE.
locate() {
    rooted "$1"
    claim=$path/$3
    relation=
    if [ "$4" ] && [ -f "$claim" ] && [ ! -L "$claim" ] && [ -O "$claim" ] && [ "$(cat "$claim")" = "$4" ]; then
        relation=claimed
    elif [ "$2" ] && [ -d "$path" ]; then
        relation=inside
        path=${path%/}/$2
    fi
    [ -d "${path%/*}/" ] || fail "there is no folder ${path%/*}"
    if [ -L "$path" ] && [ -f "$path" ]; then
        path=$(readlink -f "$path" && echo .) && path=${path%??} || exit
    fi
    kind=
    [ ! -d "$path" ] || kind=folder
    printf '%s\0' "$path" "$kind" "$relation" "$usual_umask"
}

# survey early|late PATH...
# Prints a line of flags for each path, and then a line of status for each that exists. Only GNU's ls shows access
# lists. A late survey also finds what a folder's default list allows, by making a folder whose mode the umask would clear.
survey() {
    when=$1
    shift
    # Ubuntu, which has Rust's ls, keeps GNU's under another name.
    ls=$(command -v gnuls || echo ls)
    acls=none
    case $nl$("$ls" -dlLq "$@" 2>/dev/null) in *"$nl"??????????+*) acls=some ;; esac
    case $("$ls" --version 2>/dev/null) in *GNU*) ;; *) acls=unknown ;; esac
    umask 777
    for path; do
        shift
        flags= allowed=
        [ ! -L "$path" ] || flags=l
        if [ -e "$path" ]; then
            set -- "$@" "$path"
            flags=${flags}e
            if [ -w "$path" ] && { [ ! -d "$path" ] || [ -e "$path/." ]; }; then flags=${flags}w; fi
            case $acls in
                some) case $("$ls" -dlLq "$path") in ??????????+*) flags=${flags}a ;; esac ;;
                unknown) flags=${flags}u ;;
            esac
            probe=$path/.ssm-partial-$mark
            case $when$flags in late*w[au])
                if [ -d "$path" ] && mkdir "$probe" 2>/dev/null; then allowed=$(stat -c %a "$probe"; remove_in "$path" rmdir "$probe"); fi
            esac
        fi
        echo "$flags:$allowed"
    done
    [ $# = 0 ] || stat -Lc '%f %s %u %g %h' "$@"
}

# stage FOLDER PREFIX IDENTITY
# Makes the staging folder, takes over what has arrived of the same data, and prints the folder and the journal.
stage() {
    for folder in "$1" "${TMPDIR:-/var/tmp}" /tmp "$home" ''; do
        [ "$folder" ] || fail "there is no room or no right to write in $1, or in any temporary folder"
        staging=${folder%/}/$2-$3-$(printf %.8s "$mark")-$$
        ! make_private "$staging" 2>/dev/null || break
    done
    cd "$staging" || exit
    for old in "${folder%/}/$2-$3"-*; do
        if [ ! -e parts ] && is_ours "$old" && { mv "$old/parts" parts || mv "$old/sealed" parts; }; then
            retire "$old"
        fi
    done 2>/dev/null
    sweep "${folder%/}/$2"
    [ -f parts/data ] || { rm -rf parts && mkdir parts && touch parts/data parts/journal; } || exit
    printf '%s\0' "$staging"
    cat parts/journal
}

# still_ours STAGING
still_ours() {
    [ -d "$1/parts" ] || fail "another copy of the same data to the same place has taken over"
}

# put STAGING START END LENGTH DECODER
# Writes a range, once the line after it shows that it is whole. The data is open only while writer-PID is not empty.
put() {
    still_ours "$1"
    parts=$1/parts
    take "$4" >"$parts/range-$$" && read -r _ && still_ours "$1" && echo >"$parts/writer-$$" || exit
    $5 <"$parts/range-$$" | dd of="$parts/data" bs=65536 seek=$(($2 / 65536)) conv=notrunc status=none
    status=$?
    true >"$parts/writer-$$"
    [ $status = 0 ] && echo "$2 $3" >>"$parts/journal"
}

# seal STAGING
seal() {
    still_ours "$1"
    cd "$1" && mv parts sealed && true >"sealed/writer-$$" && mkdir tree
}

# isolate STAGING
# Makes the data a file that no session has open, and that is on the disk.
isolate() {
    cd "$1/sealed" || exit
    for writer in writer-*; do
        [ -s "$writer" ] || continue
        cat data >copy && mv copy data || exit
        break
    done
    dd if=/dev/null of=data conv=notrunc,fsync status=none
}

# unpack STAGING
# BusyBox's tar applies the umask even with -p.
unpack() {
    cd "$1/tree" && umask 0 && tar -xpof ../sealed/data && { sync -f . 2>/dev/null || :; }
}

# set_mode NUMBER SYMBOLS FOLDER...
# Changes only a mode that differs, because chmod costs a folder its setgid bit if we are not in its group.
set_mode() {
    number=$1 symbols=$2
    shift 2
    for folder; do
        case 00$(stat -Lc %a "$folder") in *"$number") ;; *) chmod "$symbols" "$folder" || return ;; esac
    done
}

# stamp NUMBER SYMBOLS TIME FOLDER
stamp() {
    touch -c -d "@$3" "$4" && set_mode "$1" "$2" "$4"
}

# try_touch TIME FILE
# Only a file's owner may set its time.
try_touch() {
    touch -c -d "@$1" "$2" 2>/dev/null || :
}

# note FILE TEXT
note() {
    printf %s "$2" >"$1"
}

# withdraw FOLDER CLAIM
# Removes that file, and leaves the folder's mode and time as they were.
withdraw() {
    persist
    time=$(stat -Lc %Y "$1") && remove_in "$1" rm -f "$1/$2" || exit
    try_touch "$time" "$1"
}

# publish STAGING NAME FOLDER NUMBER SYMBOLS TIME
# Moves a new folder into FOLDER. Naming only that keeps mv from putting it inside one that has appeared meanwhile.
publish() {
    persist
    mv "$1/tree/$2" "$3/" && stamp "$4" "$5" "$6" "$3/$2"
}

# fingerprint FOLDER NAME...
# Prints a digest that changes when one of these files is made, replaced or written.
fingerprint() {
    { cd "$1" && shift && stat -Lc '%i %s %z' "$@"; } 2>/dev/null | sha256sum
}

# unchanged FOLDER NAME...
# Ends the request unless the files have the fingerprint $seen.
unchanged() {
    case $(fingerprint "$@") in "$seen"*) ;; *) fail "something else wrote to it meanwhile" ;; esac
}

# rename FROM TO NAME...
# Moves files between two folders of one mount.
rename() {
    cd "$1" && to=$2 && shift 2 && unchanged "$to" "$@" && mv -f "$@" "$to/"
}

# deliver mv|cp FROM TO NAME...
# Moves files by way of a folder inside TO, so that the last step is a rename whatever is mounted where. With cp, they
# inherit what new files in TO do.
deliver() {
    persist
    carrier=$1 from=$2 to=$3 inside=$3/.ssm-partial-$mark
    shift 3
    cd "$from" && make_private "$inside" || exit
    (umask 0 && "$carrier" "$@" "$inside/") && {
        [ "$carrier" = mv ] || for name; do touch -r "$name" "$inside/$name"; done
        (rename "$inside" "$to" "$@")
    }
    status=$?
    # What has not arrived goes back, so that it can be tried by itself.
    [ $status = 0 ] || for name; do
        [ -e "$name" ] || [ ! -e "$inside/$name" ] || mv "$inside/$name" .
    done
    cd / && remove_in "$to" rm -rf "$inside"
    return $status
}

# holds FILE DIGEST
holds() {
    [ -f "$1" ] && [ "$(digests "$1" 2>/dev/null)" = "$2" ]
}

# pour FROM TO
# Gives TO the content of FROM. It is cut to length last, so that its room on the disk is never given up.
pour() {
    size=$(stat -c %s "$1") || return
    dd if="$1" of="$2" bs=1048576 conv=notrunc status=none
    status=$?
    [ $status = 0 ] || [ "$1" = "$backup" ] || return 1
    dd if=/dev/null of="$2" bs=1 seek="$size" conv=fsync status=none && return $status
}

# overwrite FROM TO DIGEST STAGING
# Writes a file in place, and puts the old content back if that fails. flock is silent only when another has the lock.
overwrite() {
    ! holds "$2" "$3" || return 0
    exec 5>>"$2"
    tries=30
    until said=$(flock -n 5 2>&1) || [ "$said" ]; do
        [ $((tries -= 1)) != 0 ] || fail "another program has it locked"
        sleep 1
    done
    backup=$4/backup
    chmod u+r "$1" && rm -f "$backup" && { [ ! -r "$2" ] || cat "$2" >"$backup"; } || exit
    unchanged / "$2"
    persist
    if pour "$1" "$2"; then
        [ ! -r "$2" ] || holds "$2" "$3" || fail "something else wrote to it meanwhile"
    else
        [ -e "$backup" ] || fail "it is now damaged"
        # Filling in the holes of a sparse file may fail, and yet have put back all that had changed.
        if pour "$backup" "$2" 2>/dev/null || holds "$2" "$(digests "$backup")"; then return 1; fi
        mv "$backup" "$4.$3"
        fail "it is now damaged, and its old content is in $4.$3"
    fi
}

# discard STAGING PREFIX PREFIX
discard() {
    cd / && sweep "$2" && sweep "$3" && { [ ! -e "$1" ] || retire "$1"; }
}

need ls mkdir rmdir mv rm chmod chown touch
serve answer
