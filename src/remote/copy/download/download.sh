# The requests of a download.

# Rust's stat changes names that are not UTF-8. Ubuntu, which has it, keeps GNU's under another name.
stat=$(command -v gnustat || echo stat)
format='%f %s %Y'

# matches PATTERN UNESCAPED
# Prints the paths that match. A name that exists as written wins, then that name without its backslashes, and a
# pattern that matches nothing stays as it is.
matches() {
    for name; do
        rooted "$name"
        if [ -e "$path" ] || [ -L "$path" ]; then
            printf '%s\0' "$path"
            return
        fi
    done
    IFS=
    case $1 in /*) printf '%s\0' $1 ;; *) printf '%s\0' "${home%/}"/$1 ;; esac
}

# describe PATH...
# Prints the real path of each that is a folder, or else nothing, and then a line for what each leads to.
describe() {
    for path; do
        if [ -d "$path" ] && cd -P "$path" 2>/dev/null; then printf '%s\0' "$PWD"; else printf '\0'; fi
    done
    "$stat" -Lc "$format" "$@"
}

# entries FOLDER...
# Prints a record for each entry of the folders. No name holds the // that ends it.
entries() {
    find "$@" -mindepth 1 -maxdepth 1 -exec "$stat" -c "$format %n//" {} +
}

# measure FILE...
# Prints each file's digest, and then each one's length, which is not the size in its status if it is under /proc.
measure() {
    digests "$@" || return
    if [ $# = 1 ]; then lines=$(wc -c <"$1"); else lines=$(wc -c "$@"); fi || return
    printf '%s\n' "$lines" | first_words
}

# measure_start FILE
# Prints the file's size, and the digest of that many bytes, whatever is added meanwhile.
measure_start() {
    size=$(stat -Lc %s "$1") && echo "$size" && head -c "$size" "$1" | sha256sum
}

# slice OFFSET LENGTH FILE
# Rust's dd skips by reading unless it opens the file itself.
slice() {
    dd if="$3" bs="$2" skip="$1" count=1 iflag=fullblock,skip_bytes status=none
}

# padded OFFSET LENGTH FILE
# Prints a slice of exactly that length, whatever has become of the file.
padded() {
    { slice "$@"; cat /dev/zero; } 2>/dev/null | take "$2"
}

need wc head
serve answer
