# Runs its arguments as a command with no input, in a session that has no pty.

# Copies stdin in at most 640 messages a second. The agent would send it all at once, and the gateway stops a burst.
pace() {
    while text=$(dd bs=32768 count=1 status=none && echo .) && [ "${text%.}" ]; do
        printf %s "${text%.}" | take 32768 || return
        sleep 0.05
    done
}

carry() {
    { frame x "$(run sh -c 'exec "$@" 3>&-' sh "$@")"; } 3>&1 2>&1 | pace
}

# Whether the process is running. One that the agent has killed may stay a zombie.
is_running() {
    read -r line <"/proc/$1/stat" || { kill -0 "$1"; return; }
    case ${line##*) } in Z*) return 1 ;; esac
}

exec 2>&1
need sleep
choose_dd
check_base64
sleep 0.001 || unfit "sleep is not usable"
printf 'ssm-tunnel %s\n' ready

trap '' TERM
# The command runs in the background, because only then can this shell act on the agent's SIGINT.
carry "$@" &
leader=$!
# The end of the session kills only this shell.
{ while is_running $$; do sleep 1; done; end_command; } >/dev/null 2>&1 &
watchdog=$!
# A command in the background ignores SIGINT.
trap 'signal_command TERM 2>/dev/null' INT
while ! wait "$leader" && is_running "$leader"; do :; done 2>/dev/null
kill -KILL "$watchdog"
