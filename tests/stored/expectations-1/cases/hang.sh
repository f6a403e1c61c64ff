# @timeout: 1
echo right; [ "$1" ] || sleep 30
