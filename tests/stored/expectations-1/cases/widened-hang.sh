# @timeout: 1
echo "${1:-binary}"; [ "$1" ] || sleep 30
