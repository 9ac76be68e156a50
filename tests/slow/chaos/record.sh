#!/bin/bash
# Usage: record.sh OWNER ROLE COMMAND...   writes this process into the record, and becomes COMMAND
#        record.sh OWNER ROLE --pid PID    writes that process into the record
owner=$1 role=$2 pid=$$
shift 2
[ "$1" = --pid ] && pid=$2
read -r stat <"/proc/$pid/stat"
read -ra fields <<<"${stat##*) }"
echo "$owner $role $pid ${fields[19]}" >>"${0%/*}/record"
[ "$1" = --pid ] || exec "$@"
