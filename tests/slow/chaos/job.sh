#!/bin/bash
# Usage: job.sh NUMBER PAYLOAD HABIT...
# One job of the soak. Each process that outlives its start goes through record.sh, and none of them ends by itself.
here=${0%/*} job=$1 payload=$2
shift 2
record="$here/record.sh $job"
idle='sleep 9000'
titled=(perl -e '$0 = "pool: idle"; sleep 9000')

# YARN may start another attempt, which would be taken for this one.
mkdir "$here/$job" || exit 1
read -r _ _ _ wrapper _ <"/proc/$PPID/stat"
$record wrapper --pid "$wrapper"
$record session --pid $PPID
printf '%s\n' "$CONTAINER_ID" "$PWD" "$(readlink /proc/$$/fd/1)" >"$here/$job/places"

for habit; do
  IFS=: read -r name first second <<<"$habit"
  run="$record $name"
  case $name in
    child) $run $idle & ;;
    double-fork) ($run $idle &) ;;
    setsid) setsid $run $idle & ;;
    daemon-in-root) (cd /; setsid $run $idle &) ;;
    agent) (cd /; setsid $run $idle &>/dev/null &) ;;
    titled-daemon) (setsid $run "${titled[@]}" &) ;;
    bare-daemon) (setsid $run env -i $idle &) ;;
    titled-sibling) setsid bash -c "$record titled-sibling \"\$@\" & $record plain-sibling $idle &" - "${titled[@]}" ;;
    timeout) $record timeout-itself timeout 9000 $run $idle & ;;
    pty) SHELL=/bin/bash setsid $record pty-holder script -qc "exec $run $idle" /dev/null & ;;
    untraceable-titled) (cd /; setsid $run "${titled[@]}" &>/dev/null &) ;;
    untraceable-bare) (cd /; setsid $run env -i $idle &>/dev/null &) ;;
    # As a launcher does that passes on the variables of its driver.
    forwarder) (CONTAINER_ID=$first JVM_PID=$second setsid $run $idle &) ;;
    server)
      mkfifo "$here/$job/requests"
      (setsid $run bash -c 'while read -r request; do bash "$request" & done' <>"$here/$job/requests" &)
      ;;
    # The server of job $first starts a worker with this job's variables, folder and output.
    client)
      { export -p; echo "cd '$PWD'; exec $run $idle </dev/null >>'$(readlink /proc/$$/fd/1)' 2>&1"; } >"$here/$job/request"
      echo "$here/$job/request" 1<>"$here/$first/requests"
      ;;
    *) exit 2 ;;
  esac
done

case $payload in
  plain) exec $record payload $idle ;;
  titled) exec $record payload "${titled[@]}" ;;
  bare) exec $record payload env -i $idle ;;
  jvm) exec $record payload bash "$here/jvm.sh" "$here/$job/jvm-ready" ;;
esac
