# This runs in every container, as the parent of its command. It must work on bash 4.2, and starts as
# few processes as it can. The lines before it, which launch.go and shell.go write, define:
#
#   logs, locale       the log folder, and "=" followed by the node's LC_ALL if it has one
#   copy_limit         the size, in KiB, up to which a container gets its own copy of a file or folder
#   filter_limit       how many seconds the filters of the command's output have to finish
#   without_shell      true if the command is to take this shell's place, once the working folder is made
#   prepare            a function that makes the working folder and writes the secrets
#   configure          a function that exports the launch's variables
#   note_success       a function that notes, in the log folder $1, that the command succeeded
#   "$@"               the command
#
# Lines that hold only a comment are not sent.

# Java before 20 starts processes with QUIT blocked, and they hand that down. Bash cannot undo it, so it
# starts afresh through a program that can. Older systems have no such option of env, but have Perl.
start_through() {
  "$@" grep -q '^SigBlk:.*[0-389ab]$' /proc/self/status 2>/dev/null && exec "$@" /bin/bash -c "$BASH_EXECUTION_STRING" bash "$logs" "$locale"
}
while read -r field mask; do
  [[ $field == SigBlk: ]] && break
done </proc/$$/status
if [[ $mask == *[4-7c-f] ]]; then
  start_through env --default-signal=QUIT
  start_through perl -MPOSIX -e 'sigprocmask(SIG_UNBLOCK, POSIX::SigSet->new(SIGQUIT)); exec @ARGV' --
fi

# The node puts what is written to descriptor 9 in the diagnostics. Bash's own remarks are dropped,
# since they quote commands.
exec </dev/null 9>&2 2>/dev/null
unset script
container=$PWD work=$PWD/work

# Until the command starts, TERM simply ends this script. Bash can lose a trapped signal while it expands
# a substitution.
trap '' QUIT

# Lists in $marked the files in /proc that show the given mark.
#
# Linux no longer enforces the limit on file locks, but every process inherits it, even a daemon.
# So a number that no other run has marks all that the command starts.
find_marked() { marked=$(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits); }
mark=$((1 << 62 | RANDOM << 45 | RANDOM << 30 | $$))

# A node runs this script again for a restart, an upgrade, a rollback or a retry. It may then choose
# other disks, and it leaves behind the last run's files and whatever had left the process group.
clear_last_run() {
  local IFS=, folder last file alive
  for folder in $LOG_DIRS; do
    [[ -e $folder/stdout ]] && logs=$folder
  done
  for folder in $LOCAL_DIRS; do
    folder+=/$CONTAINER_ID
    # The node would retry, or roll back, a command that failed after it was told to end.
    [[ -e $folder/had-term ]] && exit 143
    read -r last <"$folder/mark" || continue
    for ((alive = 1, SECONDS = 0; alive && SECONDS < filter_limit; )); do
      find_marked $last
      alive=0
      for file in ${marked//$'\n'/,}; do
        # A process that has ended but is not yet collected has no program.
        [[ -e ${file%limits}exe ]] && kill -KILL ${file//[!0-9]/} && alive=1
      done
    done
    ((alive)) && echo "bobbin: a process of the last run cannot be ended" >&9 && exit 126
  done
  [[ $last ]] || return 0
  for folder in $LOCAL_DIRS; do
    set -- "$folder/$CONTAINER_ID"/{work,secrets}
    [[ -d $1 ]] && find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \;
    rm -rf "$@" 2>&9 || return
  done
}

# Lists in $restarts the restart files that the node has fetched for this container, apart from those
# that were withdrawn. nm_restart.go explains them.
find_restart_files() {
  local IFS=, folder file
  restarts=
  for folder in $LOCAL_DIRS; do
    for file in "$folder"/filecache/*/"$CONTAINER_ID".restart-*; do
      [[ -e $file ]] && restarts+=" ${file##*-}"
    done
  done
  for folder in $LOCAL_DIRS; do
    for file in "$folder"/filecache/*/"$CONTAINER_ID".withdrawn-*; do
      [[ -e $file ]] && restarts=${restarts/ ${file##*-}/}
    done
  done
}
find_restart_files
restarts_at_start=$restarts

# work_beside LINK moves the working folder to the disk of a fetched file, as hard links cannot
# cross disks. A node makes and removes a folder for the container on each of its disks.
work_beside() {
  [[ $LOCAL_DIRS == *,* ]] || return 0
  local IFS=, folder target=$(readlink "$1")
  for folder in $LOCAL_DIRS; do
    if [[ $target == "${folder%/usercache/*}"/* && -w $folder/$CONTAINER_ID ]]; then
      work=$folder/$CONTAINER_ID/work
    fi
  done
}

# place LINK NAME KIB puts a file or folder from the node's cache in the working folder, by the rule
# of package filetree. KIB is 0 if the size is unknown.
place() {
  local size=$3
  if [[ -d $1 || $size == 0 ]]; then
    size=$(du -skH "$1") || return
  fi
  if ((${size%%[!0-9]*} <= copy_limit)); then
    cp -RHp "$1" "$work/$2"
  elif [[ -d $1 ]]; then
    cp -al "$1/." "$work/$2" 2>/dev/null || { rm -rf "${work:?}/$2" && cp -RHp "$1" "$work/$2"; }
  else
    # Both give the link a second name. ln starts in half the time, but cannot cross disks.
    ln -P "$1" "$work/$2" 2>/dev/null || cp -P "$1" "$work/$2"
  fi
}

# Before the next run the node makes its links again. If one to a folder were still here, the new one
# would land inside that folder, in the node's cache.
remove_links() {
  local link
  for link in file-*; do
    [[ -d $link ]] && rm -f file-*
  done
  return 0
}

trap remove_links EXIT
clear_last_run && { echo $mark >mark && prepare && remove_links && cd "$work"; } 2>&9 || exit 126
trap - EXIT
unset OLDPWD

become_command='
  export JVM_PID=$BASHPID
  if [[ $locale ]]; then LC_ALL=${locale#=}; else unset LC_ALL; fi
  configure
  exec 2>&6 6>&-
  exec -- "$@"'

# Docker's first process has to stay, since it gets no signal that it has no handler for.
if $without_shell && (($$ != 1)); then
  { exec >>"$logs/stdout" 6>>"$logs/stderr"; } 2>&9 || exit 126
  exec 9>&-
  trap - QUIT
  eval "$become_command"
fi

# Bash cannot make a bare pipe, but it can open the other end of one that it reads. Descriptors 4
# and 6 are the command's stdout and stderr. Descriptor 7 carries the complaints of the two cats
# that copy them to the log files, and ends when both have ended.
{
  exec 3< <(:) 4>/dev/fd/3 5< <(:) 6>/dev/fd/5 7< <(:) 8>/dev/fd/7 {ready}< <(:) && exec {unready}>/dev/fd/$ready &&
    : >>"$logs/stdout" >>"$logs/stderr"
} 2>&9 || exit 126

# A node signals the whole process group, and so does `kill 0`. Only the command may die of that. So it
# must not start before the copiers ignore signals, and each lets go of a pipe once it does.
signals='HUP INT QUIT TERM USR1 USR2'
copy() {
  trap '' $signals
  exec cat 3<&- 4>&- 5<&- 6>&- {ready}<&- {unready}>&-
}
copy <&3 >>"$logs/stdout" 2>&8 &
stdout_copier=$!
copy <&5 >>"$logs/stderr" 2>&8 &
stderr_copier=$!
exec 3<&- 5<&- 8>&- {unready}>&-
read -ru $ready
exec {ready}<&-

run='
  ((stopped)) && exit 143
  ulimit -Sx $mark
  exec >&4 4>&- 7<&- 9>&-'$become_command
stopped= group_got_term=
trap : ${signals/TERM/}
trap 'stopped=1 group_got_term=1' TERM
if (($$ != 1)); then
  (eval "$run")
  status=$?
else
  # Docker signals only its first process, and bash can pass a signal on only while in `wait`.
  (trap - INT QUIT; eval "$run") &
  trap "stopped=1; kill $!" TERM
  trap "kill -QUIT $!" QUIT
  while wait $!; status=$?; kill -0 $!; do :; done
fi
# TERM is still noted, since it would end a filter before that has passed on all of the output.
trap '' ${signals/TERM/} PIPE
exec 4>&- 6>&-

# A node neither lists nor aggregates the files in subfolders of a log folder. So each is linked into the
# log folder itself, with %2F for each slash of its path, which package weblogs turns back. The names of
# those that cannot be linked are printed. Each link takes a process, and so their number is limited.
link_subfolder_logs() {
  local IFS=, folder file link room=1000
  for folder in $LOG_DIRS; do
    set -- "$folder"/*/ "$folder"/.[!.]*/
    [[ -d $1 || -d $2 ]] || continue
    while IFS= read -rd '' file; do
      file=${file#"$folder"/}
      link=$folder/${file//\//%2F}
      ((room-- > 0)) && { [[ -e $link ]] || ln "$folder/$file" "$link"; } || printf '%s\n' "$file"
    done < <(find "$folder" -mindepth 2 -type f -print0)
  done
}

# This is done at once, since a container that is being stopped has little time left.
link_subfolder_logs >/dev/null

# What the command left running is ended by the rule of proctree.Reaper.EndLeftovers.
declare -a state parent group filter got_term
problem= closed_at=
SECONDS=0

# Lists the command's living processes in $left, and notes which of them read a pipe.
find_leftovers() {
  local file pid stat
  left=
  find_marked $mark
  for file in $marked; do
    pid=${file//[!0-9]/} stat=
    read -rd '' stat </proc/$pid/stat
    set -- ${stat##*) }
    [[ $1 == [!ZX] ]] && kill -0 $pid || continue
    # What a process starts after its TERM is part of its clean-up, and gets no TERM itself.
    [[ ${state[pid]} ]] || got_term[pid]=${got_term[$2]}
    left+=" $pid" state[pid]=$1 parent[pid]=$2 group[pid]=$3
    [[ -p /proc/$pid/fd/0 ]] && filter[pid]=1
  done
  [[ $left ]]
}

is_part_of_filter() {
  local pid=$1 depth
  for ((depth = 0; pid && depth < 100; depth++, pid = parent[pid])); do
    ((filter[pid])) && return
  done
  return 1
}

for ((round = 1; SECONDS <= filter_limit + 5; round++)); do
  find_leftovers || break
  [[ ! $closed_at ]] && read -t 0 -u 7 && closed_at=$SECONDS
  for pid in $left; do
    if ((got_term[pid])); then
      ((round - got_term[pid] >= 5)) && kill -KILL $pid
      continue
    elif ! is_part_of_filter $pid; then
      [[ ! $closed_at && ${state[pid]} == [RD] ]] && ((SECONDS < 2)) && continue
    elif [[ $closed_at ]]; then
      ((SECONDS - closed_at < 2)) && continue
    else
      ((SECONDS <= filter_limit)) && continue
      problem="a process that reads a pipe had not finished $filter_limit s after the command"
    fi
    got_term[pid]=$round
    [[ $group_got_term && ${group[pid]} == $$ ]] || kill -TERM $pid
  done
  sleep 0.05
done
trap '' TERM

# What the command left running may have made more files.
link_subfolder_logs >"$container/unlinked"
if [[ -s $container/unlinked ]]; then
  { echo "bobbin: YARN shows no files in subfolders, and these could not be put in sight:" && cat "$container/unlinked"; } >"$logs/not-shown"
fi

read -rd '' -t $filter_limit -u 7 complaint
if (($? > 128)); then
  kill -KILL $stdout_copier $stderr_copier
  problem=${complaint:-"it was still open $filter_limit s after the command"}
fi
for copier in $stdout_copier $stderr_copier; do
  wait $copier || problem=${problem:-${complaint:-"the process that copied it was killed"}}
done
if [[ $problem ]]; then
  problem="bobbin: the output is incomplete: $problem"
  echo "$problem" >>"$logs/stderr"
  # If the log disk is full, the node still reads the stderr of the process that it started.
  echo "$problem" >&9 || { [[ -p /proc/$PPID/fd/2 ]] && echo "$problem" >/proc/$PPID/fd/2; }
  ((status)) || status=74
fi

# Says if the way in which a script was saved may be why the command failed, by the rule of
# scriptfile.Explain.
explain_failure() {
  local name before=sh file head line interpreter
  for name; do
    [[ ${before##*/} =~ ^(ba|da|k|z)?sh$ ]] && file=$name || file=
    before=$name
    [[ ! $file || $file == */* || -e $file ]] || { hash -- "$name" && file=${BASH_CMDS[$name]}; }
    [[ -f $file ]] || continue
    # This stops at the first NUL byte, so a program that is not text has no whole first line.
    IFS= read -rd '' -n 256 head <"$file"
    line=${head%%$'\n'*} interpreter=
    [[ $line =~ ^#![[:blank:]]*(/[^[:space:]]*) ]] && interpreter=${BASH_REMATCH[1]}
    if [[ $head == $'\xff\xfe'* || $head == $'\xfe\xff'* ]]; then
      echo "bobbin: $name is saved as UTF-16; save it as UTF-8"
    elif [[ $line != "$head" && $line == *$'\r' ]]; then
      echo "bobbin: $name has CRLF line ends; save it with LF, or run dos2unix on it"
    elif [[ $line == $'\xef\xbb\xbf'* ]]; then
      echo "bobbin: $name starts with a byte order mark; save it as UTF-8 without one"
    elif [[ $interpreter && ! -e $interpreter ]]; then
      echo "bobbin: $name starts with #!$interpreter, and this node has no such program"
    else
      continue
    fi
    return
  done
}

if ((status && !stopped)); then
  # The subshell looks for the program on the PATH that the command had.
  (configure; LC_ALL=C; explain_failure "$@") >>"$logs/stderr"
fi
if ((stopped)); then
  find_restart_files
  for key in $restarts; do
    [[ $restarts_at_start == *$key* ]] || exit 143
  done
  : >"$container/had-term"
elif ((status == 0)); then
  # If runs have used several disks, a reader may get any one of their notes.
  note_success "$logs"
  IFS=,
  for folder in $LOG_DIRS; do
    [[ $folder != "$logs" && -e $folder/prelaunch.out ]] && note_success "$folder"
  done
fi
exit $status
